#include "device/execution/batch_trace.hpp"

#include "device/execution/slices.hpp"

#include <algorithm>

namespace clsched::device {

BatchTrace::BatchTrace(Tracer& tracer, const Batch& batch, const Transfer& upload,
                       const Launcher& launcher, const Transfer& download)
    : tracer_(tracer), batch_(batch) {
    add(upload);
    const std::size_t uploads = slices_.size();
    add(launcher);
    const std::size_t kernels = slices_.size() - uploads;
    add(download);
    join_by_arrows(uploads, kernels);
}

void BatchTrace::add(const Transfer& transfer) {
    for (const trace::Slice& slice : transfer.timed_slices(tracer_, batch_.assigned_at)) {
        slices_.emplace_back(slice, std::span<const Attempt>());
    }
}

void BatchTrace::add(const Launcher& launcher) {
    std::optional<Tracer::Times> opening;
    const Attempt* counted = nullptr;
    for (std::size_t i = 0; i < launcher.events().size(); ++i) {
        const Launcher::Launched& launched = launcher.launched(i);
        if (launched.step == nullptr) {
            continue;
        }
        std::optional<Tracer::Times> times =
            tracer_.times_of(launcher.events(), i, batch_.assigned_at);
        if (launched.step->is_library) {
            // A library's commands lie between two markers.
            if (launched.opens) {
                opening = times;
                continue;
            }
            times = times && opening ? std::optional(Tracer::Times{opening->end, times->end})
                                     : std::nullopt;
        }
        if (times) {
            const Attempt& attempt = batch_.attempts[launched.position];
            trace::Slice slice = slice_for(trace::Category::kernel, attempt, launched.step);
            slice.start = times->start;
            slice.end = times->end;
            slice.queue = launcher.queue_number();
            slice.assigned = counted == nullptr ? batch_.assigned_at : 0;
            const std::span all =
                std::span(batch_.attempts)
                    .subspan(launched.position + 1 - launched.count, launched.count);
            if (std::ranges::any_of(
                    all, [&](const Attempt& own) { return own.task().label != slice.label; })) {
                slice.label = "several tasks";
            }
            slices_.emplace_back(slice,
                                 std::exchange(counted, &attempt) == &attempt ? all.first(0) : all);
        }
    }
}

/// From the last upload to the first kernel, and on to the first download.
void BatchTrace::join_by_arrows(std::size_t uploads, std::size_t kernels) {
    using Arrow = trace::Slice::Arrow;
    nofail::vector<trace::Slice*> joined;
    for (const std::size_t i : {uploads - 1, kernels > 0 ? uploads : SIZE_MAX, uploads + kernels}) {
        if (i < slices_.size()) {
            joined.push_back(&slices_[i].first);
        }
    }
    for (std::size_t i = 0; joined.size() > 1 && i < joined.size(); ++i) {
        const Arrow onward = i + 1 == joined.size() ? Arrow::ends : Arrow::passes;
        joined[i]->arrow = i == 0 ? Arrow::starts : onward;
        joined[i]->batch = static_cast<std::uint64_t>(batch_.id);
    }
}

void BatchTrace::record() {
    for (auto& [slice, attempts] : slices_) {
        for (const Attempt& attempt : attempts) {
            slice.items += attempt.won ? attempt.task().items_in(attempt.indices) : 0;
        }
        tracer_.add(slice);
    }
}

} // namespace clsched::device
