#pragma once

#include <clsched/devices.hpp>
#include <clsched/filter.hpp>
#include <clsched/handle.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// Every member has an initialiser, so that -Wextra accepts designated initialisers that skip some.
// NOLINTBEGIN(readability-redundant-member-init)

namespace clsched {

/// How a device's worker learns that a command has ended.
enum class Completion {
    automatic, ///< `callback`, except on drivers whose callbacks are late or spin.
    callback,  ///< `clSetEventCallback`, with a slow poll for the callbacks that never come.
    poll,      ///< A poll that sleeps until near the predicted end.
};

/// A device has stopped taking work, or takes it again.
struct DeviceEvent {
    enum class Kind { retired, rejoined };

    Kind kind = Kind::retired;
    DeviceInfo device{};
    /// The failure that retired it.
    std::string reason{};
};

/// New members are only ever appended.
struct Options {
    /// Left empty, `CLSCHED_DEVICES` decides, and without that every device is used.
    Filter devices{};
    /// How many kernels a device may run side by side, from 1 to 64.
    int exec_queues = 1;
    /// How often a chunk may run again, on another device, after one failed on it. A kernel that
    /// faults a second time is not tried again.
    int retries = 3;
    /// A device that has work and finishes nothing for this long is abandoned. Zero is never.
    std::chrono::duration<double> hang_timeout{0};
    /// The most bytes to allocate on each device. Zero is what the device has.
    std::uint64_t memory_limit = 0;
    /// The path of a trace to write, for `clsched report` or Perfetto. Left empty, `CLSCHED_TRACE`
    /// decides.
    std::string trace{};
    /// Tests that each `parallel_for` stays inside its slices before running it. Slow.
    /// `CLSCHED_CHECK=1` also turns it on.
    bool check = false;
    Completion completion = Completion::automatic;
    /// Runs like a job's handler, for one event at a time, in order.
    std::function<void(const DeviceEvent&)> on_device_event{};
    /// The application's. Their devices are used through them, and others get contexts of their
    /// own.
    std::vector<ContextHandle> contexts{};
};

/// New members are only ever appended.
struct JobOptions {
    /// Names the job in errors.
    std::string label{};
    /// Higher goes first, and passes to the jobs that this one waits for. Equals share the devices.
    int priority = 0;
    /// Narrows the scheduler's devices for this job.
    Filter devices{};
    /// The job starts once these have completed, and fails if one has. They are of
    /// `Options::contexts`.
    std::vector<EventHandle> after{};
};

/// New members are only ever appended.
struct StreamOptions {
    /// The most items that exist at once. Zero is enough to keep the devices busy.
    int window = 0;
    /// The sink gets the items in the source's order, and otherwise as they finish.
    bool ordered = true;
};

} // namespace clsched

// NOLINTEND(readability-redundant-member-init)
