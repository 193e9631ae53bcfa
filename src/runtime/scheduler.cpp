#include <clsched/scheduler.hpp>

#include "device/driver/pinned.hpp"
#include "runtime/buffer_state.hpp"
#include "runtime/engine.hpp"
#include "runtime/stream.hpp"
#include "support/errors.hpp"
#include "work/access.hpp"

#include <fmt/core.h>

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
        engine.home()->refuse_if_forked();
        return call();
    });
}

} // namespace

Scheduler::Scheduler(Options options)
    : engine_(support::api_call(
          [&] { return std::make_shared<runtime::Engine>(std::move(options)); })) {
    try {
        support::api_call([&] { engine_->start(); });
    } catch (...) {
        engine_->shut_down();
        throw;
    }
}

Scheduler::~Scheduler() {
    if (engine_->home()->process.is_forked()) {
        // Its threads are gone and its drivers are the parent's, so it is left as it is.
        nofail::keep_for_ever(std::move(engine_));
    } else if (runtime::Host& host = *engine_->home()->host; host.is_needed_by(nullptr)) {
        // The job of this step or reduction cannot end before this call has returned.
        host.post(runtime::Host::Role::handler,
                  [engine = std::move(engine_)] { engine->shut_down(); });
    } else {
        engine_->shut_down();
    }
}

const std::vector<DeviceInfo>& Scheduler::devices() const {
    return engine_->devices();
}

Totals Scheduler::totals() const {
    return on(*engine_, [&] { return engine_->totals(); });
}

Job Scheduler::submit(const Range& range, Task task, const JobOptions& options) {
    return on(*engine_, [&] { return engine_->submit(range, std::move(task), options, false); });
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
    return on(*engine_, [&] { return engine_->submit(range, std::move(task), options, true); });
}

void Scheduler::wait_all() {
    engine_->home()->refuse_if_forked();
    engine_->wait_all();
}

Pin Scheduler::pin_bytes(void* data, std::size_t bytes, std::shared_ptr<const void> owner) {
    // An abandoned device could write to it at any time, and this memory is not ours to keep.
    const bool useful = bytes > work::small_array && engine_->options().hang_timeout.count() == 0;
    return on(*engine_, [&] {
        const auto context = useful ? engine_->pinning_context() : nullptr;
        return Pin(context ? device::pin_in_place(context, static_cast<std::byte*>(data), bytes,
                                                  std::move(owner))
                           : nullptr);
    });
}

std::shared_ptr<void> Scheduler::allocate_pinned(std::uint64_t count, std::size_t element_bytes) {
    engine_->home()->refuse_if_forked();
    return allocate("pinned_vector", count, element_bytes, [&](std::uint64_t bytes) {
        return device::allocate_pinned(bytes == 0 ? nullptr : engine_->pinning_context(), bytes);
    });
}

std::shared_ptr<detail::DataObject> Scheduler::allocate_buffer(std::uint64_t count,
                                                               std::size_t element_bytes) {
    engine_->home()->refuse_if_forked();
    return allocate("Buffer", count, element_bytes,
                    [&](std::uint64_t bytes) { return engine_->make_buffer(bytes); });
}

} // namespace clsched
