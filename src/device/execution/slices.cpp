#include "device/execution/slices.hpp"

namespace clsched::device {

trace::Slice slice_for(trace::Category category, const Attempt& attempt, const work::Step* step) {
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

trace::Slice slice_for(trace::Category category, std::span<const Copy> copies,
                       Direction direction) {
    const bool up = direction == Direction::up;
    const bool on_host = category == trace::Category::copy;
    const Attempt* attempt = copies.front().attempt;
    if (copies.front().gate == nullptr) {
        return {.category = category, .name = up ? "table of tasks" : "sizes of results"};
    }
    if (attempt == nullptr && on_host) {
        return {.category = category, .name = "copy of a Buffer"};
    }
    if (attempt == nullptr) {
        return {.category = category,
                .name = up ? "Buffer to device" : "Buffer to host",
                .queue = up ? 0U : 1U};
    }
    trace::Slice slice = slice_for(category, *attempt, nullptr);
    if (attempt != copies.back().attempt) {
        slice = {.category = category, .name = slice.name, .label = "several tasks"};
    }
    if (on_host) {
        slice.name = up ? "copy in" : "copy out";
    }
    return slice;
}

} // namespace clsched::device
