#include "device/execution/triage.hpp"

#include "device/execution/launch.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

bool can_shrink(const Batch& batch, std::uint64_t needed) {
    return !is_smallest(batch) || batch.budget > needed;
}

} // namespace

bool is_shortage(const DriverError& error, const Context& context, bool plausible) {
    return error.out_of_memory() ||
           (plausible && quirks::may_mean_no_memory(error.code) && context.still_works());
}

bool is_shortage_plausible(const Batch& batch, std::uint64_t needed, const Lease& lease,
                           const Memory& memory) {
    if (lease.empty()) {
        return true;
    }
    const std::uint64_t much = std::min(tuning::bytes_for_a_likely_shortage,
                                        memory.limit() / tuning::limit_over_likely_shortage);
    return !std::ranges::all_of(lease, &DeviceBuffer::proven) &&
           (memory.allocated() >= much || (!batch.has_fallback && can_shrink(batch, needed)));
}

bool is_smallest(const Batch& batch) {
    const plan::Piece& piece = batch.attempts.front().piece;
    return batch.attempts.size() == 1 && piece.end - piece.begin == 1;
}

std::optional<Refusal> refusal_for_shortage(const DriverError& error, const Batch& batch,
                                            std::uint64_t needed, const Memory& memory) {
    if (can_shrink(batch, needed) ||
        ++batch.attempts.front().active->shortages < tuning::shortages_to_refuse) {
        return std::nullopt;
    }
    return Refusal{errc::out_of_memory, nofail::text([&] {
                       return fmt::format(
                           "it needs {} of device memory at once, and {} although the limit is {}",
                           describe_bytes(needed), error.what(), describe_bytes(memory.limit()));
                   })};
}

std::optional<Refusal> refusal_for_launch(const DriverError& error, const work::BoundTask& task,
                                          const Launcher& launcher, const Context& context) {
    const auto too_large = [&](const work::Step& step) {
        return !step.is_library && step.group[0] * step.group[1] * step.group[2] >
                                       launcher.kernel_for(step).signature->largest_group;
    };
    if (quirks::may_mean_too_many_registers(error.code) &&
        std::ranges::any_of(task.steps, too_large) && context.still_works()) {
        return Refusal{errc::invalid_argument, nofail::text([&] {
                           return fmt::format(
                               "{}, for a work-group larger than the driver allows this "
                               "kernel; use a smaller local size",
                               error.what());
                       })};
    }
    return as_refusal(error, task);
}

Fault fault_in(std::string_view what, const std::exception& error) {
    Fault fault;
    fault.reason =
        nofail::text([&] { return fmt::format("the {} failed: {}", what, error.what()); });
    return fault;
}

} // namespace clsched::device
