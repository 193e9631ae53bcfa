#pragma once

#include "device/batch.hpp"
#include "device/build/build.hpp"
#include "device/driver/quirks.hpp"
#include "device/driver/waker.hpp"
#include "device/execution/queues.hpp"
#include "device/execution/tracer.hpp"
#include "device/memory/images.hpp"
#include "device/memory/memory.hpp"
#include "device/memory/staging.hpp"
#include "support/nofail.hpp"
#include "support/threads.hpp"

#include <memory>

namespace clsched::device {

struct Settings {
    unsigned exec_queues = 1;
    std::uint64_t memory_limit = 0;
    bool callbacks = true;
    /// Run a small kernel and check its result before reporting the device as open.
    bool trial = false;
    /// Shared by all devices.
    std::shared_ptr<support::Threads> copiers;
    /// This device's own, for library steps.
    std::shared_ptr<support::Threads> library;
    /// Null unless tracing, and the device's position in that trace.
    std::shared_ptr<trace::Recorder> recorder;
    std::size_t position = 0;
};

/// All that a device's batches share. Only its worker uses it.
struct DeviceResources {
    DeviceResources(const std::shared_ptr<const Context>& device_context, Settings device_settings)
        : context(device_context), settings(std::move(device_settings)),
          queues(*context, settings.exec_queues, settings.recorder != nullptr),
          memory(context, settings.memory_limit), upload_staging(context),
          download_staging(context) {
        if (settings.recorder) {
            tracer.emplace(settings.recorder, settings.position,
                           quirks::sends_commands_singly(context->properties()));
        }
    }

    std::shared_ptr<const Context> context;
    Settings settings;
    /// Of `quirks`, which search strings and are asked for every batch.
    bool faults_stick = quirks::fails_everything_after_a_fault(context->properties());
    bool miscounts_variants = quirks::miscounts_kernel_variants(context->properties());
    std::shared_ptr<Listener> listener;
    std::shared_ptr<Waker> waker;

    Queues queues;
    /// A batch of this epoch has been dropped.
    std::uint64_t broken_epoch = 0;

    std::optional<Tracer> tracer;
    Memory memory;
    ImageSupport images{*context};
    Staging upload_staging;
    Staging download_staging;
    nofail::unordered_map<work::ProgramId, std::shared_ptr<BuiltProgram>> programs;
};

} // namespace clsched::device
