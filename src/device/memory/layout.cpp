#include "device/memory/layout.hpp"

#include "device/driver/pinned.hpp"
#include "device/driver/quirks.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

using plan::array_alignment;

/// One array of one attempt.
struct Part {
    Attempt* attempt = nullptr;
    const work::Array* array = nullptr;
    work::Interval slice;
    std::size_t location = 0;
    /// For a reduction, where its result goes.
    std::byte* host = nullptr;

    /// Uploads, then both, then downloads: this order makes each direction one run of bytes.
    [[nodiscard]] int rank() const {
        if (array->has_input()) {
            return array->has_output() ? 1 : 0;
        }
        return array->has_output() ? 2 : 3;
    }
};

class Arranger {
public:
    Arranger(Layout& layout, const DeviceProperties& device, const Batch& batch)
        : layout_(layout), device_(device), allocations_(batch.allocations) {
        const std::size_t arrays =
            batch.attempts.size() * batch.attempts.front().task().arrays.size();
        layout.first_location.reserve(batch.attempts.size());
        layout.locations.reserve(arrays);
        layout.copies.reserve(batch.epoch == 0 ? arrays + 1 : 0);
        packed_.reserve(batch.epoch == 0 ? arrays : 0);
    }

    void add(Attempt& attempt, bool rebases) {
        const work::BoundTask& task = attempt.task();
        layout_.first_location.push_back(layout_.locations.size());
        for (std::size_t i = 0; i < task.arrays.size(); ++i) {
            const work::Array& array = task.arrays[i];
            Part part{&attempt, &array, array.slice(attempt.indices), layout_.locations.size()};
            layout_.locations.emplace_back();
            if (array.is_resident()) {
                place_resident(part, rebases);
                continue;
            }
            if (array.reduction) {
                part.host = attempt.partials.emplace_back(array.bytes()).data();
            } else if (array.host != nullptr) {
                part.host = array.host + part.slice.begin;
            }
            attempt.bytes_down += array.has_output() ? part.slice.size() : 0;

            const bool replica = array.replicated() && attempt.indices != task.indices;
            const std::uint64_t room = part.slice.size() + (2 * array_alignment);
            if (array.borrowed) {
                borrow(part, i);
            } else if (rebases && !replica && !array.constant && !array.exposed &&
                       part.slice.size() <= work::small_array &&
                       packed_bytes_ + room <= tuning::largest_block) {
                packed_bytes_ += room;
                packed_.push_back(part);
            } else {
                place_alone(part, i, replica, rebases);
            }
        }
    }

    /// Small arrays share one buffer, one upload and one download.
    void pack() {
        if (packed_.empty() && layout_.table.empty()) {
            return;
        }
        const std::size_t slot = layout_.slots.size();
        std::uint64_t end = layout_.table.size();
        for (int rank = 0; rank <= 3; ++rank) {
            for (const Part& part : packed_) {
                if (part.rank() == rank) {
                    const std::uint64_t at =
                        round_up(end, array_alignment) + (part.slice.begin % array_alignment);
                    place(part, slot, at);
                    end = at + part.slice.size();
                }
            }
        }
        layout_.slots.push_back({.bytes = std::max<std::uint64_t>(end, 1)});
        gather(slot, true);
        gather(slot, false);
    }

private:
    void place(const Part& part, std::size_t slot, std::uint64_t at) {
        layout_.locations[part.location] = {slot, static_cast<std::int64_t>(at - part.slice.begin)};
    }

    [[nodiscard]] std::uint64_t position(const Part& part) const {
        return static_cast<std::uint64_t>(layout_.locations[part.location].origin) +
               part.slice.begin;
    }

    void add_copy(const Part& part, bool up, std::uint64_t at, bool replica) {
        const bool fills = up && part.array->reduction;
        layout_.copies.push_back({&part.attempt->active->gate, part.attempt,
                                  fills ? nullptr : part.host, at, part.slice.size(), replica,
                                  part.array->in_place(), fills ? part.array : nullptr});
    }

    void gather(std::size_t slot, bool up) {
        const auto moves = [&](const Part& part) {
            return !part.slice.empty() && (up ? part.array->has_input() : part.array->has_output());
        };
        const std::uint64_t table = up ? layout_.table.size() : 0;
        Extent extent{slot, table > 0 ? 0 : UINT64_MAX, table, false, layout_.copies.size(), 0};
        for (const Part& part : packed_) {
            extent.offset = moves(part) ? std::min(extent.offset, position(part)) : extent.offset;
        }
        for (const Part& part : packed_) {
            if (moves(part)) {
                const std::uint64_t at = position(part) - extent.offset;
                add_copy(part, up, at, false);
                extent.bytes = std::max(extent.bytes, at + part.slice.size());
                ++extent.copy_count;
            }
        }
        if (table > 0) {
            layout_.copies.push_back({.host = layout_.table.data(), .bytes = table});
            ++extent.copy_count;
        }
        if (extent.copy_count > 0) {
            (up ? layout_.uploads : layout_.downloads).push_back(extent);
        }
    }

    void place_resident(const Part& part, bool rebases) {
        const work::Array& array = *part.array;
        const plan::Allocation allocation = allocations_.front();
        allocations_ = allocations_.subspan(1);
        const std::uint64_t bytes = part.slice.size();
        DeviceCopy device_copy{layout_.first_location.size() - 1,
                               {},
                               {},
                               bytes,
                               array.has_input(),
                               array.has_output()};
        if (bytes > 0) {
            const auto known = std::ranges::find(layout_.slots, allocation.id, &Slot::allocation);
            device_copy.resident = {static_cast<std::size_t>(known - layout_.slots.begin()),
                                    array.access.array.begin + part.slice.begin -
                                        allocation.region.begin};
            if (known == layout_.slots.end()) {
                layout_.slots.push_back({.kind = Slot::Kind::resident,
                                         .bytes = allocation.region.size(),
                                         .allocation = allocation.id});
            }
            const bool usable =
                !array.misaligned &&
                (rebases || array.access.array.begin == allocation.region.begin) &&
                (!array.exposed || device_copy.resident.offset == 0) &&
                (!array.constant || allocation.region.size() <= device_.constant_bytes);
            if (usable) {
                place(part, device_copy.resident.slot, device_copy.resident.offset);
                return;
            }
        }
        device_copy.own = {layout_.slots.size(), start_alone(part, rebases)};
        place(part, device_copy.own.slot, device_copy.own.offset);
        layout_.slots.push_back(
            {.bytes = std::max<std::uint64_t>(device_copy.own.offset + bytes, 1),
             .constant = array.constant});
        if (bytes > 0) {
            layout_.device_copies.push_back(device_copy);
        }
    }

    /// Where a slice starts in a buffer of its own.
    static std::uint64_t start_alone(const Part& part, bool rebases) {
        const std::uint64_t aligned = part.array->exposed ? 0 : part.slice.begin % array_alignment;
        return rebases ? aligned : part.slice.begin;
    }

    void borrow(const Part& part, std::size_t index) {
        const work::Array& array = *part.array;
        const std::size_t slot = layout_.slots.size();
        layout_.slots.push_back({Slot::Kind::borrowed, array.bytes(), false,
                                 part.attempt->active->id, index, array.host, array.has_output()});
        place(part, slot, part.slice.begin);
        if (array.has_input() && (!array.replicated() || part.attempt->piece.begin == 0)) {
            part.attempt->bytes_up += part.slice.size();
        }
        // A driver may compute on a copy, and only a read obliges it to write that back.
        if (array.has_output()) {
            add_extent(part, false, true, false);
        }
    }

    void place_alone(const Part& part, std::size_t index, bool replica, bool rebases) {
        const work::Array& array = *part.array;
        const std::uint64_t at = start_alone(part, rebases);
        // Both edges of a device's share are in one batch, and need only one copy.
        const auto known = std::ranges::find_if(layout_.slots, [&](const Slot& slot) {
            return slot.kind == Slot::Kind::replica && slot.active == part.attempt->active->id &&
                   slot.array == index;
        });
        if (known != layout_.slots.end()) {
            place(part, static_cast<std::size_t>(known - layout_.slots.begin()), at);
            return;
        }
        place(part, layout_.slots.size(), at);
        layout_.slots.push_back({replica ? Slot::Kind::replica : Slot::Kind::pooled,
                                 std::max<std::uint64_t>(at + part.slice.size(), 1), array.constant,
                                 part.attempt->active->id, index});
        std::shared_ptr<const PinnedBlock> pin =
            std::static_pointer_cast<const PinnedBlock>(array.pinned.lock());
        const bool direct = pin && !pin->released && pin->is_pinned_for(device_) &&
                            quirks::gains_from_pinning(device_);
        if (direct) {
            layout_.pins.push_back(std::move(pin));
        }
        if (array.has_input()) {
            add_extent(part, true, direct, replica);
        }
        if (array.has_output()) {
            add_extent(part, false, direct, false);
        }
    }

    void add_extent(const Part& part, bool up, bool direct, bool replica) {
        if (!part.slice.empty()) {
            (up ? layout_.uploads : layout_.downloads)
                .push_back({layout_.locations[part.location].slot, position(part),
                            part.slice.size(), direct, layout_.copies.size(), 1});
            add_copy(part, up, 0, replica);
        }
    }

    Layout& layout_;
    const DeviceProperties& device_;
    /// Those that no array has taken yet.
    std::span<const plan::Allocation> allocations_;
    nofail::vector<Part> packed_;
    std::uint64_t packed_bytes_ = 0;
};

ResultRoute route_for(const Layout& layout, bool has_staging, bool has_fallback) {
    ResultRoute route;
    route.borrowed = std::ranges::count(layout.slots, Slot::Kind::borrowed, &Slot::kind) > 0;
    std::uint64_t staged = 0;
    bool staged_in_place = false;
    for (const Extent& extent : layout.downloads) {
        const bool in_place = std::ranges::any_of(layout.copies_of(extent), &Copy::in_place);
        if (extent.direct) {
            route.direct = !route.borrowed;
            route.overwrites_input |= in_place;
        } else if (has_staging) {
            staged += extent.bytes;
            staged_in_place |= in_place;
        }
    }
    route.flowing = staged > (staged_in_place && has_fallback ? tuning::held_results_in_place
                                                              : tuning::held_results);
    route.overwrites_input |= route.flowing && staged_in_place;
    return route;
}

} // namespace

Layout::Layout(Batch& batch, const DeviceProperties& device, const Abilities& kernels) {
    Arranger arranger(*this, device, batch);
    for (std::size_t i = 0; i < batch.attempts.size(); ++i) {
        arranger.add(batch.attempts[i], kernels.rebase[i]);
    }
    plan_fusions(batch, kernels.fuse, *this);
    arranger.pack();
    fill_table(batch, *this);
    results = route_for(*this, !downloads.empty() && !quirks::shares_host_memory(device),
                        batch.has_fallback);
}

std::uint64_t Layout::transient_bytes() const {
    std::uint64_t bytes = 0;
    for (const Slot& slot : slots) {
        bytes += slot.kind == Slot::Kind::resident ? 0 : slot.bytes;
    }
    return std::max<std::uint64_t>(bytes, 1);
}

} // namespace clsched::device
