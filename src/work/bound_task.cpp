#include "work/bound_task.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>

namespace clsched::work {

Interval Array::slice(Interval indices) const {
    if (slicing.block == 0) {
        return {0, bytes};
    }
    constexpr std::uint64_t saturated = std::uint64_t{1} << 62U;
    indices = {indices.begin + slicing.first, indices.end + slicing.first};
    const std::uint64_t begin =
        product_up_to(indices.begin / slicing.block, slicing.block_bytes, saturated);
    const std::uint64_t end =
        product_up_to(divide_up(indices.end, slicing.block), slicing.block_bytes, saturated);
    return {std::min(begin - std::min(begin, slicing.halo_bytes), bytes),
            std::min(end + slicing.halo_bytes, bytes)};
}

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
    return {0, std::ranges::find(size, 0) != size.end() ? 0 : size.at(last())};
}

Chunk BoundTask::chunk_for(const Step& step, Interval part) const {
    const Grid& grid = grid_of(step);
    const Interval own = indices_for(step, part);
    const std::uint64_t first = grid.offset.at(grid.last());
    const std::uint64_t extent = grid.unpadded.at(grid.last());
    return {first + std::min(own.begin, extent), first + std::min(own.end, extent)};
}

bool BoundTask::calls_a_library() const {
    return std::ranges::any_of(steps, &Step::is_library);
}

bool BoundTask::uses_buffers() const {
    return std::ranges::any_of(arrays, [](const Array& array) { return array.buffer.has_value(); });
}

void ActiveTask::add_accesses(std::uint64_t first_unit, std::uint64_t end_unit,
                              plan::Accesses& accesses) const {
    const Interval indices = task.indices_of({{}, first_unit, end_unit});
    for (const Array& array : task.arrays) {
        if (array.buffer) {
            const Interval slice = array.slice(indices);
            accesses.push_back({*array.buffer, array.origin + slice.begin, array.origin + slice.end,
                                array.upload, array.download});
        }
    }
}

Interval BoundTask::indices_of(const plan::Piece& piece) const {
    return {indices.begin + product_up_to(piece.begin, grain, indices.size()),
            indices.begin + product_up_to(piece.end, grain, indices.size())};
}

std::uint64_t BoundTask::items_in(Interval part) const {
    const std::uint64_t extent = unpadded.at(last());
    std::uint64_t items = std::min(part.end, extent) - std::min(part.begin, extent);
    for (unsigned d = 0; d < last(); ++d) {
        items *= unpadded.at(d);
    }
    return items;
}

plan::Shape BoundTask::shape() const {
    plan::Shape shape;
    shape.units = divide_up(indices.size(), grain);
    shape.items_per_unit = static_cast<double>(std::min(grain, indices.size()));
    for (unsigned d = 0; d < last(); ++d) {
        shape.items_per_unit *= static_cast<double>(size.at(d));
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
        total += array.buffer ? 0 : array.bytes;
        shape.bound_to_data |= array.buffer && !array.whole;
        if (array.borrowed) {
            continue;
        }
        // A buffer's slice may have to be copied out of its window.
        const bool detours = array.buffer && (array.exposed || array.constant || array.misaligned);
        const bool transient = !array.buffer || detours;
        const double copies = detours ? 2 : 1;
        shape.needs_transient |= transient;
        const auto bytes = static_cast<double>(array.bytes);
        if (array.slicing.block == 0) {
            shape.fixed_bytes += copies * bytes;
            continue;
        }
        const double per_unit = std::min(bytes, static_cast<double>(array.slicing.block_bytes) *
                                                    static_cast<double>(grain) /
                                                    static_cast<double>(array.slicing.block));
        const auto halo = static_cast<double>(array.slicing.halo_bytes);
        shape.fixed_bytes += copies * std::min(bytes, 2 * halo);
        shape.bytes_per_unit += copies * per_unit;
        shape.transient_per_unit += transient ? per_unit : 0;
        if (array.buffer) {
            shape.halo_units = std::max(shape.halo_units, std::min(halo, bytes) / per_unit);
            continue;
        }
        shape.staged |=
            array.host != nullptr && array.pinned.expired() && array.bytes > small_array;
        up += array.upload ? per_unit : 0;
        down += array.download ? per_unit : 0;
    }
    shape.traffic_per_unit = std::max(up, down);
    shape.small = total <= small_array && !calls_a_library();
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
