#include "work/slicing.hpp"

#include "support/tuning.hpp"
#include "work/access.hpp"
#include "work/data_object.hpp"
#include "work/mismatch.hpp"
#include "work/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace clsched::work {
namespace {

using detail::Access;
using detail::Arrangement;
using detail::ArrayArgument;
using detail::Mode;

/// What to do about an array that the range does not divide. Each way is given with its condition,
/// since the wrong one would be accepted too.
const char* advice_for_uneven(Mode mode) {
    if (mode == Mode::in) {
        return "if any index may read any element, pass whole(x); if each reads its own k, give "
               ".stride(k) or .per_group(k), with .halo(n) if it also reads n neighbours'";
    }
    return "if each index writes only its own k elements, give .stride(k) or .per_group(k); if "
           "they all add to it, pass reduction(x, ...); if they write anywhere, pass shared(x); "
           "otherwise use submit";
}

std::uint64_t pitch_of(const ArrayArgument& array) {
    const Arrangement& parts = arrangement_of(array);
    return parts.pitch != 0 ? parts.pitch : array.count / parts.planes;
}

/// The elements of a plane from its first slice on. The last plane may be cut short.
std::uint64_t length_of(const ArrayArgument& array) {
    const Arrangement& parts = arrangement_of(array);
    const std::uint64_t pitch = pitch_of(array);
    const std::uint64_t rest = array.count - ((parts.planes - 1) * pitch) - parts.shift;
    return parts.planes > 1 || parts.pitch != 0 ? std::min(rest, pitch) : rest;
}

std::uint64_t even_stride(const ArrayArgument& array, std::uint64_t first, std::uint64_t extent) {
    const Arrangement& parts = arrangement_of(array);
    const std::uint64_t length = length_of(array);
    // Borders and padding are left over, and with less than two for each index it is plain how.
    const bool has_margin = (parts.shift > 0 || parts.pitch > 0) && length / extent == 1;
    if (length % extent != 0 && !has_margin) {
        throw Mismatch(fmt::format("its {} elements{} cannot be shared evenly among the {} "
                                   "indices {} the range's split dimension; {}",
                                   length, parts.planes > 1 ? " in each plane" : "", extent,
                                   first == 0 ? "of" : "up to the end of",
                                   advice_for_uneven(array.mode)));
    }
    return length / extent;
}

/// An image's range is often rounded up to whole work-groups, or leaves out a border.
std::uint64_t image_stride(const ArrayArgument& array, const Image& image, std::uint64_t extent) {
    const std::uint64_t row = image.row_bytes() / array.element.size;
    const std::uint64_t rows = length_of(array) / row;
    if (rows % extent == 0) {
        return rows / extent * row;
    }
    if (extent < 2 * rows && rows < 2 * extent &&
        extent < rows + tuning::most_rounding_of_a_range) {
        return row;
    }
    throw Mismatch(fmt::format("its {} rows cannot be shared among the {} indices of the range's "
                               "split dimension; give .stride(k) or .per_group(k) in multiples of "
                               "a row's {} elements, or pass whole(image(...)) if it is only read",
                               rows, extent, row));
}

void check_image_cut(const ArrayArgument& array, const Image& image, const BoundTask& task) {
    const Arrangement& parts = arrangement_of(array);
    const std::uint64_t row = image.row_bytes() / array.element.size;
    if (image.row_bytes() % array.element.size != 0 || parts.planes > 1 || parts.rows ||
        task.split_axis + 1 < std::min(task.dimensions, image.dimensions)) {
        throw Mismatch("an image is only cut along its last dimension; split the range along that "
                       "and give no planes or rows, or pass whole(image(...)) if it is only read");
    }
    if (array.stride % row != 0 || parts.shift % row != 0) {
        throw Mismatch(fmt::format("an image is cut between rows; make its stride and its shift "
                                   "multiples of a row's {} elements",
                                   row));
    }
}

bool may_move_to(unsigned axis, const Range& range, const detail::Step& step) {
    const Source& source = *step.kernel->source;
    if (step.code || source.survey.of_kernel(step.kernel->name).dimensions > axis + 1) {
        return false;
    }
    const std::uint64_t extent = Access::offset(range).at(axis) + Access::size(range).at(axis);
    bool suits = true;
    for_each_array({&step, 1}, [&](const ArrayArgument& array, ArgumentIndex /*where*/) {
        if (detail::is_sliced(array.mode) && array.count > 0) {
            suits &= array.stride != 0 ? array.stride < array.count
                                       : array.arrangement || array.count % extent == 0;
            suits &= arrangement_of(array).image_dimensions <= axis + 1 &&
                     (!array.per_group || Access::local(range).at(axis) < extent);
        }
    });
    return suits;
}

} // namespace

void choose_split_axis(Range& range, Steps steps) {
    unsigned axis = Access::split_axis(range);
    while (axis > 0 && Access::size(range).at(axis) == 1 && Access::offset(range).at(axis) == 0) {
        --axis;
    }
    if (axis != Access::split_axis(range) && !Access::has_given_split(range) &&
        Access::size(range).at(axis) > 1 && std::ranges::all_of(steps, [&](const auto& step) {
            return may_move_to(axis, range, step);
        })) {
        Access::set_split_axis(range, axis);
    }
}

void check_arrangement(const ArrayArgument& array) {
    const Arrangement& parts = arrangement_of(array);
    if (parts.pitch == 0 && array.count % parts.planes != 0) {
        throw Mismatch(fmt::format("its {} elements are not {} equal planes; correct their number, "
                                   "or give their distance as .planes(n, pitch)",
                                   array.count, parts.planes));
    }
    const std::uint64_t last = product_up_to(parts.planes - 1, pitch_of(array), far);
    if (parts.planes > 1 && last >= array.count) {
        throw Mismatch(fmt::format("the last of its {} planes would start at element {}, and it "
                                   "has {}; correct their number or their pitch",
                                   parts.planes, last, array.count));
    }
    if (parts.shift > 0 && parts.shift >= array.count - last) {
        throw Mismatch(fmt::format("a shift of {} is past the end of {} {} elements", parts.shift,
                                   parts.planes > 1 ? "a plane's" : "its", array.count - last));
    }
    const std::uint64_t stride = std::max<std::uint64_t>(array.stride, 1);
    if (parts.rows && !parts.rows->empty() &&
        product_up_to(parts.rows->back(), stride, far) > length_of(array)) {
        throw Mismatch(fmt::format("its rows' offsets end at element {}, and it has {}; offsets "
                                   "count from 0",
                                   product_up_to(parts.rows->back(), stride, far),
                                   length_of(array)));
    }
}

region::Slicing slicing_of(const ArrayArgument& array, const Image* image, const Range& range,
                           const BoundTask& task, const Step& step) {
    if (array.count == 0 && array.stride == 0) {
        if (array.mode == Mode::out && !arrangement_of(array).rows) {
            throw Mismatch("it is empty but the range is not; resize it before the call, or pass "
                           "nullptr if the kernel does not use it");
        }
        return {};
    }
    const auto requires_group = [](const Step& own) {
        return own.signature->required_group[0] != 0;
    };
    if (array.per_group && Access::local(range)[0] == 0 &&
        std::ranges::none_of(task.steps, requires_group)) {
        throw Mismatch("per_group needs a work-group size; add .local(...) to the range");
    }
    const Arrangement& parts = arrangement_of(array);
    const std::uint64_t block = array.per_group ? step.group.at(task.split_axis) : 1;
    const std::uint64_t first = array.per_group ? 0 : task.offset.at(task.split_axis);
    const std::uint64_t extent = first + task.unpadded.at(task.split_axis);
    std::uint64_t stride = array.stride;
    if (image != nullptr) {
        check_image_cut(array, *image, task);
        stride = stride != 0 ? stride : image_stride(array, *image, extent);
    } else if (parts.rows) {
        if (parts.rows->size() <= divide_up(extent, block)) {
            throw Mismatch(fmt::format("it has {} offsets, and the range's {} rows need one more "
                                       "than that: each one's start, and the last one's end",
                                       parts.rows->size(), divide_up(extent, block)));
        }
        stride = std::max<std::uint64_t>(stride, 1);
    } else if (stride == 0) {
        stride = even_stride(array, first, extent);
    }
    const std::size_t size = array.element.size;
    const std::uint64_t block_bytes = product_up_to(stride, size, far);
    region::Slicing slicing{block,
                            block_bytes,
                            product_up_to(array.halo_before, block_bytes, far),
                            product_up_to(array.halo_after, block_bytes, far),
                            first,
                            parts.shift * size,
                            parts.planes,
                            parts.planes > 1 ? pitch_of(array) * size : 0,
                            parts.rows,
                            parts.skip * size,
                            parts.has_short_plane};
    // One spelling for each map, so that stride(1) and per_group(group size) compare equal.
    if (!parts.rows && slicing.block_bytes % slicing.block == 0) {
        slicing.block_bytes /= std::exchange(slicing.block, 1);
    }
    return slicing;
}

void cut_by_elements(BoundTask& task) {
    const auto is_ragged = [](const Array& array) { return array.access.slicing.rows != nullptr; };
    if (std::ranges::none_of(task.arrays, is_ragged)) {
        return;
    }
    const std::uint64_t groups = task.units();
    const auto start_of = [&](std::uint64_t group) { return task.indices_of({{}, 0, group}).end; };
    // An empty row takes some time too.
    const auto bytes_before = [&](std::uint64_t group) {
        std::uint64_t bytes = start_of(group) * sizeof(float);
        for (const Array& array : task.arrays) {
            bytes += array.access.is_sliced() ? array.access.rect({0, start_of(group)}).size() : 0;
        }
        return bytes;
    };
    const std::uint64_t total = bytes_before(groups);
    std::vector<std::uint64_t> cuts;
    // Returns the bytes of the largest unit.
    const auto cut_every = [&](std::uint64_t step) {
        cuts = {0};
        std::uint64_t largest = 0;
        for (std::uint64_t group = 0; group < groups;) {
            const std::uint64_t start = bytes_before(group);
            const auto later = std::views::iota(group + 1, groups);
            group += 1 + static_cast<std::uint64_t>(
                             std::ranges::lower_bound(later, start + step, {}, bytes_before) -
                             later.begin());
            cuts.push_back(start_of(group));
            largest = std::max(largest, bytes_before(group) - start);
        }
        return largest;
    };
    const std::uint64_t fine =
        std::clamp<std::uint64_t>(total / tuning::ragged_units, 1, tuning::largest_ragged_unit);
    // A work-group cannot be cut, so units are only alike if all are as large as the heavy ones.
    if (const std::uint64_t even = std::min(cut_every(fine), total / tuning::fewest_ragged_units);
        even > 2 * fine) {
        cut_every(even);
    }
    task.cuts = std::make_shared<const std::vector<std::uint64_t>>(std::move(cuts));
}

} // namespace clsched::work
