#include <clsched/scheduler.hpp>

#include "device/driver/pinned.hpp"
#include "device/driver/quirks.hpp"
#include "runtime/building.hpp"
#include "runtime/handles/buffer_state.hpp"
#include "runtime/host/stream.hpp"
#include "runtime/lifetime.hpp"
#include "runtime/submission.hpp"
#include "runtime/waiting.hpp"
#include "support/errors.hpp"
#include "work/access.hpp"

#include <clsched/program.hpp>

#include <fmt/core.h>

#include <cstdlib>

namespace clsched {
namespace {

auto allocate(const char* what, std::uint64_t count, std::size_t element_bytes, auto make) {
    const std::uint64_t bytes = product_up_to(count, element_bytes, impossible_bytes);
    try {
        if (bytes == impossible_bytes) {
            throw std::bad_alloc();
        }
        return make(bytes);
    } catch (const std::bad_alloc&) {
        std::rethrow_exception(support::make_error(errc::out_of_memory, [&] {
            return fmt::format("the host has no room for a {} of {} elements of {} bytes", what,
                               count, element_bytes);
        }));
    }
}

/// Runs `call`, unless this is a child of `fork`.
decltype(auto) on(runtime::Engine& engine, const auto& call) {
    return support::api_call([&] {
        engine.scheduler->refuse_if_forked();
        return call();
    });
}

/// Null if no device gains from pinned memory.
std::shared_ptr<const device::Context> pinning_context(runtime::Engine& engine) {
    runtime::DeviceTable::Workers workers;
    engine.locked([&](runtime::Core& core) {
        for (const plan::DeviceId device : core.devices.ids()) {
            if (core.devices[device].stage == runtime::DeviceState::Stage::in_service &&
                device::quirks::gains_from_pinning(core.configuration[device])) {
                workers.push_back(core.devices[device].worker);
            }
        }
    });
    for (const std::shared_ptr<device::Worker>& worker : workers) {
        if (std::shared_ptr<const device::Context> context = worker->context()) {
            return context;
        }
    }
    return nullptr;
}

} // namespace

Scheduler::Scheduler(Options options)
    : engine_(support::api_call([&] { return runtime::start_engine(std::move(options)); })) {}

Scheduler::~Scheduler() {
    if (engine_->scheduler->process.is_forked()) {
        // Its threads are gone and its drivers are the parent's, so it is left as it is.
        nofail::keep_for_ever(std::move(engine_));
    } else if (runtime::Host& host = *engine_->scheduler->host; host.is_needed_by(nullptr)) {
        // The job of this step or reduction cannot end before this call has returned.
        host.post(runtime::Host::Role::handler,
                  [engine = std::move(engine_)] { runtime::shut_down(*engine); });
    } else {
        runtime::shut_down(*engine_);
    }
}

const std::vector<DeviceInfo>& Scheduler::devices() const {
    return engine_->scheduler->devices;
}

Totals Scheduler::totals() const {
    return on(*engine_, [&] {
        return engine_->locked([](runtime::Core& core) { return core.devices.totals(); });
    });
}

Job Scheduler::submit(const Range& range, Task task, const JobOptions& options) {
    return on(*engine_,
              [&] { return runtime::submit(*engine_, range, std::move(task), options, false); });
}

Job Scheduler::submit(Task task, const JobOptions& options) {
    for (const detail::Step& step : detail::Access::steps(task)) {
        if (!step.range && step.kernel->source->form == work::Source::Form::kernels) {
            throw Error(errc::invalid_argument,
                        fmt::format("kernel '{}' has no range; pass one to submit, or give the "
                                    "step its own with .over(range)",
                                    step.kernel->name));
        }
    }
    return submit(1, std::move(task), options);
}

Job Scheduler::start_stream(std::unique_ptr<detail::Stages> stages, const StreamOptions& options) {
    return on(*engine_,
              [&] { return runtime::start_stream(std::move(stages), options, *engine_); });
}

Job Scheduler::parallel_for(const Range& range, Task task, const JobOptions& options) {
    return on(*engine_,
              [&] { return runtime::submit(*engine_, range, std::move(task), options, true); });
}

std::string Scheduler::explain(const Range& range, Task task) const {
    return on(*engine_, [&] { return runtime::explain(*engine_, range, std::move(task)); });
}

std::vector<BuildReport> Scheduler::build(const Program& program, unsigned dimensions) {
    return on(*engine_, [&] {
        return runtime::build_now(*engine_, detail::Access::source(program), dimensions);
    });
}

detail::ArrayArgument Scheduler::adopt_memory(MemoryHandle memory, std::size_t element_bytes) {
    return on(*engine_, [&] {
        detail::ArrayArgument array = engine_->adoptions.adopt(*engine_, memory);
        if (array.count % element_bytes != 0 || array.origin % element_bytes != 0) {
            throw Error(
                errc::invalid_argument,
                fmt::format(
                    "the buffer object's {} bytes, from byte {}, are no whole elements of {}",
                    array.count, array.origin, element_bytes));
        }
        array.count /= element_bytes;
        return array;
    });
}

void Scheduler::wait_all() {
    engine_->scheduler->refuse_if_forked();
    runtime::Host& host = *engine_->scheduler->host;
    if (host.is_calling()) {
        throw Error(errc::would_deadlock, "wait_all was called from code that the scheduler is "
                                          "running, and would wait for itself; "
                                          "wait for single jobs, or attach handlers to them");
    }
    runtime::help_until(*engine_->scheduler, [&] { return host.is_idle(); }, plan::never);
    host.drain();
    host.failures().deliver_next();
}

Pin Scheduler::pin_bytes(void* data, std::size_t bytes, std::shared_ptr<const void> owner) {
    // An abandoned device could write to it at any time, and this memory is not ours to keep.
    const bool useful =
        bytes > work::small_array && engine_->configuration->options.hang_timeout.count() == 0;
    return on(*engine_, [&] {
        const auto context = useful ? pinning_context(*engine_) : nullptr;
        return Pin(context ? device::pin_in_place(context, static_cast<std::byte*>(data), bytes,
                                                  std::move(owner))
                           : nullptr);
    });
}

std::shared_ptr<void> Scheduler::allocate_pinned(std::uint64_t count, std::size_t element_bytes) {
    engine_->scheduler->refuse_if_forked();
    return allocate("pinned_vector", count, element_bytes, [&](std::uint64_t bytes) {
        return device::allocate_pinned(bytes == 0 ? nullptr : pinning_context(*engine_), bytes);
    });
}

std::shared_ptr<detail::DataObject> Scheduler::allocate_buffer(std::uint64_t count,
                                                               std::size_t element_bytes) {
    engine_->scheduler->refuse_if_forked();
    return allocate("Buffer", count, element_bytes, [&](std::uint64_t bytes) {
        auto buffer = std::make_shared<detail::BufferState>(
            plan::DataId{engine_->next_id()}, allocate_zeros(bytes), engine_->scheduler);
        engine_->locked([&](runtime::Core& core) {
            core.admit();
            core.buffers.add(buffer, bytes);
        });
        return buffer;
    });
}

} // namespace clsched
