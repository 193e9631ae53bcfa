#include "regions.hpp"

#include "work/data_object.hpp"

#include <clsched/arguments.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace soundness {
namespace {

using clsched::detail::Mode;
using clsched::region::Rect;

const char* name_of(Mode mode) {
    return std::array{"in",      "out",    "inout",  "whole", "reduction",
                      "scratch", "shared", "append", "bare"}
        .at(static_cast<std::size_t>(mode));
}

bool holds(const Rect& rect, const Event& event) {
    if (rect.empty() || event.begin < rect.first.begin) {
        return false;
    }
    const std::uint64_t row = rect.rows > 1 ? (event.begin - rect.first.begin) / rect.pitch : 0;
    return row < rect.rows && event.end <= rect.row(row).end;
}

/// For each byte, whether it is in one of the rectangles, which must not overlap.
std::vector<bool> union_of(std::span<const Rect> rects, std::uint64_t bytes) {
    std::vector<bool> is_owned(bytes);
    for (const Rect& rect : rects) {
        for (const clsched::region::Region row : rect) {
            if (row.end > bytes) {
                throw Escape("a slice goes past the array's end");
            }
            for (std::uint64_t byte = row.begin; byte < row.end; ++byte) {
                if (is_owned[byte]) {
                    throw Escape(fmt::format("two chunks may write byte {}", byte));
                }
                is_owned[byte] = true;
            }
        }
    }
    return is_owned;
}

void check_overwritten(const std::vector<bool>& is_owned, std::span<const Event> events) {
    // The work-items ran one after another, so a byte's last writer tells whether its reader wrote
    // it.
    std::vector<const Event*> writers(is_owned.size());
    for (const Event& event : events) {
        for (std::uint64_t byte = event.begin; byte < event.end; ++byte) {
            if (event.reads() && (writers[byte] == nullptr || writers[byte]->item != event.item)) {
                throw Escape("it is not uploaded, but " + event.describe());
            }
            writers[byte] = event.writes() ? &event : writers[byte];
        }
    }
    for (std::size_t byte = 0; byte < is_owned.size(); ++byte) {
        if (is_owned[byte] && writers[byte] == nullptr) {
            throw Escape(fmt::format("it is not uploaded, but nothing writes byte {}", byte));
        }
    }
}

/// The atomic that a reducer does the same as, on two numbers that tell them all apart.
Touch touch_of(clsched::detail::Reducer& reducer) {
    const auto combined = [&](std::int32_t total, const void* part) {
        reducer.combine(&total, static_cast<const std::byte*>(part), 1);
        return total;
    };
    const std::int32_t six = 6;
    for (const std::int32_t total : {0, -1, 5, INT32_MIN, INT32_MAX}) {
        if (combined(total, reducer.identity()) != total) {
            throw Escape("its reducer's identity changes the total");
        }
    }
    const bool keeps_negative = combined(-1, &six) == -1;
    switch (combined(3, &six)) {
    case 9: return Touch::add;
    case 3: return keeps_negative ? Touch::min_signed : Touch::min_unsigned;
    case 6: return keeps_negative ? Touch::max_unsigned : Touch::max_signed;
    case 2: return Touch::bit_and;
    case 7: return Touch::bit_or;
    case 5: return Touch::bit_xor;
    default: throw Escape("its reducer is like no atomic");
    }
}

void check_mode(const Verdict& verdict, std::span<const Event> events) {
    const Mode mode = verdict.array.mode;
    if (mode == Mode::bare || (mode == Mode::reduction && !verdict.array.reducer)) {
        throw Escape("it has no complete declaration");
    }
    const Touch combined = mode == Mode::reduction ? touch_of(*verdict.array.reducer) : Touch::read;
    for (const Event& event : events) {
        if (((mode == Mode::in || mode == Mode::whole) && event.writes()) ||
            (mode == Mode::shared && verdict.is_split && event.synchronises()) ||
            (mode == Mode::reduction &&
             (event.touch != combined || event.end - event.begin != verdict.array.element.size))) {
            throw Escape("its mode does not allow that " + event.describe());
        }
    }
}

} // namespace

void Verdict::check(const Call& call, std::span<const Event> events) const {
    check_mode(*this, events);
    const std::uint64_t bytes = clsched::work::bytes_of(array);
    const clsched::region::AccessMap map{{{}, 0, bytes}, slicing};
    const std::uint64_t extent = call.launched(axis);
    const std::uint64_t group = call.knows_group ? call.group.at(axis) : 1;
    const std::uint64_t unit = map.is_sliced() ? group : extent;
    std::vector<Rect> rects;
    for (std::uint64_t first = 0; first < extent; first += unit) {
        rects.push_back(map.rect({first, first + unit}));
    }
    // Two arguments that only read one array may each have slices of their own.
    const bool is_written = std::ranges::any_of(events, &Event::writes);
    for (const Event& event : events) {
        const Rect& rect = rects.at(event.item.at(axis) / unit);
        if ((is_written || event.parameter == parameter) && !holds(rect, event)) {
            throw Escape(fmt::format("{}, outside {} rows of bytes {} to {}, {} apart",
                                     event.describe(), rect.rows, rect.first.begin,
                                     rect.first.end - 1, rect.pitch));
        }
    }
    if (array.mode == Mode::out || array.mode == Mode::inout) {
        const std::vector<bool> is_owned = union_of(rects, bytes);
        if (array.mode == Mode::out && vouches_for_out) {
            check_overwritten(is_owned, events);
        }
    }
}

std::vector<std::string> Verdict::outcomes() const {
    std::vector<std::string> found{
        fmt::format("{} {}", is_split ? "split" : "unsplit", name_of(array.mode))};
    for (const auto& [is_so, name] : {std::pair(slicing.block != 0, "slices"),
                                      {slicing.halo_before + slicing.halo_after > 0, "halos"},
                                      {slicing.shift > 0, "shifts"},
                                      {slicing.skip > 0, "skips"},
                                      {slicing.planes > 1, "planes"},
                                      {slicing.rows != nullptr, "rows"},
                                      {is_split && array.per_group, "per group"}}) {
        if (is_so) {
            found.emplace_back(name);
        }
    }
    return found;
}

std::string Verdict::describe() const {
    return fmt::format(
        "{} {} of {} bytes; axis {}, {} bytes for {} indices, halo {} and {}, shift {}, "
        "skip {}, {} planes {} apart{}",
        is_split ? "split" : "unsplit", name_of(array.mode), clsched::work::bytes_of(array), axis,
        slicing.block_bytes, slicing.block, slicing.halo_before, slicing.halo_after, slicing.shift,
        slicing.skip, slicing.planes, slicing.pitch, slicing.rows ? ", ragged" : "");
}

} // namespace soundness
