// What a flight adds to a trace.

#include "device/execution/flight.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

using trace::Category;
using trace::Slice;

Slice slice_for(Category category, const Attempt& attempt, const work::Step* step) {
    const work::BoundTask& task = attempt.task();
    const Chunk chunk =
        task.chunk_for(step != nullptr ? *step : task.steps.front(), attempt.indices);
    return {.category = category,
            .name = step != nullptr ? std::string_view(step->signature->name)
                                    : trace::name_of(category),
            .label = task.label,
            .first = chunk.begin,
            .last = chunk.end};
}

} // namespace

trace::Slice Flight::slice_of(Category category, const Transfer& transfer) const {
    const std::span<const Copy> copies = layout_->copies_of(transfer);
    Slice slice = slice_for(category, *copies.front().attempt, nullptr);
    if (copies.front().attempt != copies.back().attempt) {
        slice = {.category = category, .name = slice.name, .label = "several tasks"};
    }
    slice.bytes = transfer.bytes;
    return slice;
}

void Flight::trace_transfers(const EventList& commands, const nofail::deque<Move>& moves,
                             Category category, nofail::vector<Traced>& slices) const {
    for (std::size_t i = 0; i < commands.size(); ++i) {
        if (const auto times = resources_.tracer->times_of(commands, i, batch_->assigned_at)) {
            Slice slice = slice_of(category, moves[i].transfer);
            slice.start = times->start;
            slice.end = times->end;
            slices.emplace_back(slice, nullptr);
        }
    }
}

void Flight::trace_kernels(nofail::vector<Traced>& slices) const {
    std::optional<Tracer::Times> opening;
    const Attempt* counted = nullptr;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
        const Launched& launched = launched_[i];
        if (launched.step == nullptr) {
            continue;
        }
        std::optional<Tracer::Times> times =
            resources_.tracer->times_of(kernels_, i, batch_->assigned_at);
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
            const Attempt& attempt = batch_->attempts[launched.position];
            Slice slice = slice_for(Category::kernel, attempt, launched.step);
            slice.start = times->start;
            slice.end = times->end;
            slice.queue = exec_queue_number_;
            slice.assigned = counted == nullptr ? batch_->assigned_at : 0;
            slices.emplace_back(slice,
                                std::exchange(counted, &attempt) == &attempt ? nullptr : &attempt);
        }
    }
}

nofail::vector<Flight::Traced> Flight::trace_commands() const {
    nofail::vector<Traced> slices;
    trace_transfers(writes_, uploads_, Category::upload, slices);
    const std::size_t uploads = slices.size();
    trace_kernels(slices);
    const std::size_t kernels = slices.size() - uploads;
    trace_transfers(reads_, downloads_, Category::download, slices);

    nofail::vector<Slice*> joined;
    for (const std::size_t i : {uploads - 1, kernels > 0 ? uploads : SIZE_MAX, uploads + kernels}) {
        if (i < slices.size()) {
            joined.push_back(&slices[i].first);
        }
    }
    for (std::size_t i = 0; joined.size() > 1 && i < joined.size(); ++i) {
        const Slice::Arrow onward =
            i + 1 == joined.size() ? Slice::Arrow::ends : Slice::Arrow::passes;
        joined[i]->arrow = i == 0 ? Slice::Arrow::starts : onward;
        joined[i]->batch = static_cast<std::uint64_t>(batch_->id);
    }
    return slices;
}

void Flight::record(nofail::vector<Traced>& slices) const {
    for (auto& [slice, attempt] : slices) {
        slice.items =
            attempt != nullptr && attempt->won ? attempt->task().items_in(attempt->indices) : 0;
        resources_.tracer->add(slice);
    }
}

void Flight::trace_lease(bool granted) {
    if (!granted && short_since_ == 0) {
        short_since_ = support::now();
    } else if (granted && short_since_ > 0) {
        Slice slice = slice_for(Category::memory, batch_->attempts.front(), nullptr);
        slice.start = short_since_;
        slice.end = support::now();
        slice.bytes = needed_bytes();
        resources_.tracer->add(slice);
    }
}

} // namespace clsched::device
