#include "work/bound_task.hpp"

#include "support/tuning.hpp"
#include "work/merging.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>

namespace clsched::work {

void Array::fill_with_identity(Interval part, std::byte* to) const {
    std::uint64_t done = std::min<std::uint64_t>(identity.size(), part.size());
    for (std::uint64_t at = 0; at < done; ++at) {
        to[at] = static_cast<std::byte>(identity[(part.begin + at) % identity.size()]);
    }
    for (; done < part.size(); done *= 2) {
        std::memcpy(to + done, to, std::min(done, part.size() - done));
    }
}

Interval Grid::all() const {
    return {0, std::ranges::find(size, 0) != size.end() ? 0 : size.at(split_axis)};
}

Chunk BoundTask::chunk_for(const Step& step, Interval part) const {
    const Grid& grid = grid_of(step);
    const Interval own = indices_for(step, part);
    const std::uint64_t first = grid.offset.at(grid.split_axis);
    const std::uint64_t extent = grid.unpadded.at(grid.split_axis);
    return {first + std::min(own.begin, extent), first + std::min(own.end, extent)};
}

bool BoundTask::calls_a_library() const {
    return std::ranges::any_of(steps, &Step::is_library);
}

bool BoundTask::is_quick_copy() const {
    return is_host_access && std::ranges::all_of(arrays, [](const Array& array) {
               return array.bytes() <= tuning::quick_copy;
           });
}

bool BoundTask::uses_buffers() const {
    return std::ranges::any_of(arrays, &Array::is_resident);
}

bool BoundTask::has_counted_results() const {
    return std::ranges::any_of(arrays, &Array::is_counted);
}

std::uint64_t BoundTask::units() const {
    return cuts ? cuts->size() - 1 : divide_up(indices.size(), grain);
}

void ActiveTask::add_footprints(std::uint64_t first_unit, std::uint64_t end_unit,
                                region::Footprints& footprints) const {
    const Interval indices = task.indices_of({{}, first_unit, end_unit});
    for (const Array& array : task.arrays) {
        if (array.is_resident()) {
            footprints.push_back(array.access.footprint(indices));
        }
    }
}

Interval BoundTask::indices_of(const plan::Piece& piece) const {
    if (cuts) {
        return {(*cuts)[piece.begin], (*cuts)[piece.end]};
    }
    return {indices.begin + product_up_to(piece.begin, grain, indices.size()),
            indices.begin + product_up_to(piece.end, grain, indices.size())};
}

std::uint64_t BoundTask::items_in(Interval part) const {
    const std::uint64_t extent = unpadded.at(split_axis);
    std::uint64_t items = std::min(part.end, extent) - std::min(part.begin, extent);
    for (unsigned d = 0; d < dimensions; ++d) {
        items *= d == split_axis ? 1 : unpadded.at(d);
    }
    return items;
}

plan::Shape BoundTask::shape() const {
    plan::Shape shape;
    shape.units = units();
    const std::uint64_t unit = cuts ? divide_up(indices.size(), shape.units) : grain;
    shape.items_per_unit = static_cast<double>(std::min(unit, indices.size()));
    for (unsigned d = 1; d < dimensions; ++d) {
        shape.items_per_unit *= static_cast<double>(size.at((split_axis + d) % dimensions));
    }
    const Sizes& group = steps.front().group;
    shape.groups_per_unit =
        shape.items_per_unit / std::max(1.0, static_cast<double>(group[0] * group[1] * group[2]));
    shape.fingerprint = std::hash<std::string>{}(values);

    double up = 0;
    double down = 0;
    std::uint64_t total = 0;
    shape.needs_transient = false;
    for (const Array& array : arrays) {
        total += array.is_resident() ? 0 : array.bytes();
        shape.bound_to_data |= array.is_resident() && !array.whole;
        if (array.borrowed) {
            continue;
        }
        // A Buffer's slice may have to be copied out of its allocation.
        const bool is_copied =
            array.is_resident() && (array.exposed || array.constant || array.misaligned);
        const bool transient = !array.is_resident() || is_copied;
        const double copies = is_copied ? 2 : 1;
        shape.needs_transient |= transient;
        shape.fixed_bytes +=
            (copies - static_cast<double>(array.is_at_home)) * array.access.fixed_bytes();
        if (array.is_shared()) {
            shape.shared_bytes += array.bytes();
            shape.fixed_bytes +=
                static_cast<double>(array.bytes() + room_for_changes(array.bytes()));
        }
        if (!array.access.is_sliced()) {
            continue;
        }
        const region::Slicing& slicing = array.access.slicing;
        const auto planes = static_cast<double>(slicing.planes);
        const double per_unit = array.access.bytes_for(unit);
        shape.bytes_per_unit += copies * per_unit;
        shape.transient_per_unit += transient ? per_unit : 0;
        if (array.is_resident()) {
            const auto halo = static_cast<double>(
                std::min(std::max(slicing.halo_before, slicing.halo_after), array.bytes()));
            shape.halo_units = std::max(shape.halo_units, halo / std::max(per_unit, 1.0));
            shape.halo_bytes += 2 * halo * planes;
            continue;
        }
        shape.staged |=
            array.host != nullptr && array.pinned.expired() && array.bytes() > small_array;
        up += array.has_input() ? per_unit * planes : 0;
        down += array.has_output() ? per_unit * planes : 0;
    }
    shape.traffic_per_unit = std::max(up, down);
    for (const ImageUse& use : images) {
        shape.needs_transient = true;
        shape.fixed_bytes += static_cast<double>(use.image.bytes());
    }
    shape.small =
        total <= small_array && !calls_a_library() && images.empty() && !has_counted_results();
    shape.is_quick_read = is_quick_copy() && std::ranges::none_of(arrays, &Array::has_output);
    return shape;
}

std::string BoundTask::describe(ArgumentIndex where) const {
    const Signature& signature = *steps.at(where.step).signature;
    if (signature.is_function) {
        return fmt::format("{}, argument {}", signature.name, where.argument + 1);
    }
    return fmt::format("kernel '{}', argument {} ({})", signature.name, where.argument + 1,
                       signature.parameters.at(where.argument).declaration());
}

} // namespace clsched::work
