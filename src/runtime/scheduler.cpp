#include <clsched/scheduler.hpp>

#include "device/pinned.hpp"
#include "runtime/engine.hpp"
#include "runtime/stream.hpp"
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
        throw Error(errc::out_of_memory,
                    fmt::format("the host has no room for a {} of {} elements of {} bytes", what,
                                count, element_bytes));
    }
}

} // namespace

Scheduler::Scheduler(Options options)
    : engine_(std::make_shared<runtime::Engine>(std::move(options))) {
    engine_->start();
}

Scheduler::~Scheduler() {
    engine_->shut_down();
}

const std::vector<DeviceInfo>& Scheduler::devices() const {
    return engine_->devices();
}

Totals Scheduler::totals() const {
    return engine_->totals();
}

Job Scheduler::submit(const Range& range, Task task, const JobOptions& options) {
    return engine_->submit(range, std::move(task), options, false);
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
    return runtime::start_stream(std::move(stages), options, engine_->home());
}

Job Scheduler::parallel_for(const Range& range, Task task, const JobOptions& options) {
    return engine_->submit(range, std::move(task), options, true);
}

void Scheduler::wait_all() {
    engine_->wait_all();
}

Pin Scheduler::pin_bytes(void* data, std::size_t bytes, std::shared_ptr<const void> owner) {
    // An abandoned device could write to it at any time, and this memory is not ours to keep.
    const bool useful = bytes > work::small_array && engine_->options().hang_timeout.count() == 0;
    const auto context = useful ? engine_->pinning_context() : nullptr;
    return Pin(context ? device::pin_in_place(context, static_cast<std::byte*>(data), bytes,
                                              std::move(owner))
                       : nullptr);
}

std::shared_ptr<void> Scheduler::allocate_pinned(std::uint64_t count, std::size_t element_bytes) {
    return allocate("pinned_vector", count, element_bytes, [&](std::uint64_t bytes) {
        return device::allocate_pinned(bytes == 0 ? nullptr : engine_->pinning_context(), bytes);
    });
}

std::shared_ptr<detail::Store> Scheduler::allocate_buffer(std::uint64_t count,
                                                          std::size_t element_bytes) {
    return allocate("Buffer", count, element_bytes,
                    [&](std::uint64_t bytes) { return engine_->make_buffer(bytes); });
}

} // namespace clsched
