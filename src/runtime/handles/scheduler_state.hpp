#pragma once

#include "runtime/host/host.hpp"
#include "runtime/merge_history.hpp"
#include "support/fork.hpp"
#include "trace/recorder.hpp"

#include <clsched/devices.hpp>
#include <clsched/error.hpp>

#include <memory>
#include <mutex>
#include <vector>

namespace clsched::runtime {

class Engine;

/// What jobs and buffers need of their scheduler, which they may outlive.
struct SchedulerState {
    /// Null once the scheduler has gone, and in a child of `fork`.
    [[nodiscard]] std::shared_ptr<Engine> live_engine() const {
        return process.is_forked() ? nullptr : engine.lock();
    }

    /// For any call that needs the scheduler's threads.
    void refuse_if_forked() const {
        if (process.is_forked()) {
            throw Error(errc::invalid_argument,
                        "the Scheduler belongs to the process before a fork, and its threads did "
                        "not come along; start workers as new programs, with exec or spawn");
        }
    }

    std::weak_ptr<Engine> engine;
    const std::shared_ptr<Host> host = std::make_shared<Host>();
    std::vector<DeviceInfo> devices;
    /// Null unless tracing.
    std::shared_ptr<trace::Recorder> recorder;
    support::ProcessMark process;
    /// The destructor holds it while it writes the Buffers back, and a Buffer's reader or writer
    /// while it submits its job. It is taken before the engine's lock.
    mutable std::mutex write_back_mutex;
    /// The application has waited since a submission last took the short path.
    mutable std::atomic<bool> has_waited = false;
    mutable MergeHistory merges;
};

} // namespace clsched::runtime
