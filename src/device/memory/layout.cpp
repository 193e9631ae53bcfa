#include "device/memory/layout.hpp"

#include "device/driver/pinned.hpp"
#include "device/driver/quirks.hpp"
#include "work/merging.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

using plan::array_alignment;

constexpr std::uint64_t few_planes = 16;

/// One array of one attempt.
struct Part {
    Attempt* attempt = nullptr;
    const work::Array* array = nullptr;
    /// What it touches, and all from the first of that to the last.
    region::Rect rect;
    work::Interval slice;
    std::size_t location = 0;
    /// The slice's first byte, or for a reduction where its result goes.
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
            const region::Rect rect = array.access.rect(attempt.indices);
            Part part{&attempt,
                      &array,
                      rect,
                      {rect.first.begin, rect.hull().end},
                      layout_.locations.size()};
            layout_.locations.emplace_back();
            if (array.is_counted()) {
                place_counted(part, i);
                continue;
            }
            if (array.is_resident()) {
                place_resident(part, rebases);
                continue;
            }
            if (array.reduction) {
                part.host = attempt.partials.emplace_back(array.bytes()).data();
            } else if (array.host != nullptr) {
                part.host = array.host + part.slice.begin;
            }
            if (array.bytes() == 0 && !array.exposed) {
                layout_.locations.back().slot = ArrayLocation::null;
                continue;
            }
            attempt.bytes_down += array.has_output() ? rect.size() : 0;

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
        if (!task.images.empty()) {
            add_images(task);
        }
    }

    /// Once the counters have their places.
    void add_count_downloads(const Batch& batch) {
        // Transfers refer to the copies while those of the results are added.
        layout_.copies.reserve(layout_.copies.size() + (2 * layout_.counted.size()));
        for (CountedResult& result : layout_.counted) {
            const work::BoundTask& task = batch.attempts[result.attempt].task();
            if (const work::Array& array = task.arrays[result.array]; array.is_appended()) {
                const ArrayLocation counter = layout_.locations_of(result.attempt)[array.counter];
                result.counter = {counter.slot, static_cast<std::uint64_t>(counter.origin)};
                result.counter_bytes = task.arrays[array.counter].bytes();
            }
            layout_.count_downloads.push_back({result.counter.slot, result.counter.offset,
                                               result.counter_bytes, false, layout_.copies.size(),
                                               1});
            layout_.copies.push_back({.host = result.count.data(), .bytes = result.counter_bytes});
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

    /// Of `rows` rows from `row` on, which lie `step` apart among the bytes that move.
    void add_copy(const Part& part, bool up, std::uint64_t at, bool replica, work::Interval rows,
                  std::uint64_t step) {
        const work::Array& array = *part.array;
        const bool fills = up && array.reduction;
        layout_.copies.push_back({&part.attempt->active->gate, part.attempt,
                                  fills ? nullptr : part.host + (rows.begin * part.rect.pitch), at,
                                  part.rect.row(rows.begin).size(), replica, array.in_place(),
                                  fills ? &array : nullptr, rows.size(), part.rect.pitch, step,
                                  array.is_shared() ? &part.attempt->active->merge_mutex : nullptr,
                                  part.rect.size() >= tuning::largest_block / 2});
    }

    void add_images(const work::BoundTask& task) {
        layout_.first_image.resize(layout_.first_location.size(), layout_.image_slots.size());
        const std::size_t first = layout_.image_slots.size();
        for (const work::ImageUse& use : task.images) {
            // Another attempt's will do, since each loads it anew.
            const std::span own = std::span(layout_.image_slots).subspan(first);
            std::size_t slot = 0;
            while (slot < layout_.slots.size() &&
                   (layout_.slots[slot].image == nullptr ||
                    *layout_.slots[slot].image != use.image || std::ranges::count(own, slot) > 0)) {
                ++slot;
            }
            if (slot == layout_.slots.size()) {
                layout_.slots.push_back(
                    {.kind = Slot::Kind::image, .bytes = use.image.bytes(), .image = &use.image});
            }
            layout_.image_slots.push_back(slot);
        }
    }

    /// The slot that the job's chunks share on this device, and whether it is new to the batch.
    std::pair<std::size_t, bool> replica_slot(const Part& part, std::size_t index,
                                              std::uint64_t bytes) {
        const work::TaskId task = part.attempt->active->id;
        // Both edges of a device's share are in one batch, and need only one copy.
        const auto known = std::ranges::find_if(layout_.slots, [&](const Slot& slot) {
            return slot.kind == Slot::Kind::replica && slot.active == task && slot.array == index;
        });
        const std::pair found{static_cast<std::size_t>(known - layout_.slots.begin()),
                              known == layout_.slots.end()};
        if (found.second) {
            layout_.slots.push_back(
                {Slot::Kind::replica, bytes, part.array->constant, task, index});
        }
        return found;
    }

    void place_counted(Part& part, std::size_t index) {
        const work::Array& array = *part.array;
        CountedResult& result = layout_.counted.emplace_back();
        result.attempt = layout_.first_location.size() - 1;
        result.array = index;
        result.partial = part.attempt->partials.size();
        part.attempt->partials.emplace_back();
        if (array.is_appended()) {
            result.elements.slot = layout_.slots.size();
            place(part, result.elements.slot, 0);
            layout_.slots.push_back({.bytes = array.bytes()});
            return;
        }
        const std::uint64_t bytes = round_up(array.bytes(), work::changed_word);
        const auto [slot, is_new] = replica_slot(part, index, bytes);
        place(part, slot, 0);
        part.host = array.host;
        if (is_new) {
            add_extents(part, true, takes_directly(array), true);
        }
        result.needs_snapshot = is_new;
        result.before = replica_slot(part, part.attempt->task().arrays.size() + index, bytes).first;
        result.counter.slot = layout_.slots.size();
        result.counter_bytes = sizeof(work::Change::place);
        result.elements = {result.counter.slot, sizeof(work::Change)};
        layout_.slots.push_back({.bytes = work::room_for_changes(array.bytes())});
        // The count starts from these zeros.
        static constinit std::array<std::byte, sizeof(work::Change)> zeros{};
        layout_.uploads.push_back(
            {result.counter.slot, 0, zeros.size(), false, layout_.copies.size(), 1});
        layout_.copies.push_back(
            {&part.attempt->active->gate, part.attempt, zeros.data(), 0, zeros.size()});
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
                const std::uint64_t full = part.rect.full_rows();
                add_copy(part, up, at, false, {0, full}, part.rect.pitch);
                if (full < part.rect.rows) {
                    add_copy(part, up, at + (full * part.rect.pitch), false, {full, full + 1}, 0);
                }
                extent.bytes = std::max(extent.bytes, at + part.slice.size());
                extent.copy_count = layout_.copies.size() - extent.first_copy;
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
                               part.rect.first.size(),
                               array.has_input(),
                               array.has_output(),
                               part.rect.full_rows(),
                               part.rect.pitch};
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
        if (const std::uint64_t full = device_copy.rows; full < part.rect.rows) {
            device_copy.resident.offset += full * device_copy.pitch;
            device_copy.own.offset += full * device_copy.pitch;
            device_copy.bytes = part.rect.row(full).size();
            device_copy.rows = 1;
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
            part.attempt->bytes_up += part.rect.size();
        }
        // A driver may compute on a copy, and only a read obliges it to write that back.
        if (array.has_output()) {
            add_extents(part, false, true, false);
        }
    }

    void place_alone(const Part& part, std::size_t index, bool replica, bool rebases) {
        const work::Array& array = *part.array;
        const std::uint64_t at = start_alone(part, rebases);
        const std::uint64_t bytes = std::max<std::uint64_t>(at + part.slice.size(), 1);
        const auto [slot, is_new] =
            replica ? replica_slot(part, index, bytes) : std::pair(layout_.slots.size(), true);
        if (!replica) {
            layout_.slots.push_back({.bytes = bytes, .constant = array.constant});
        }
        place(part, slot, at);
        const bool direct = is_new && takes_directly(array);
        if (is_new && array.has_input()) {
            add_extents(part, true, direct, replica);
        }
        if (array.has_output()) {
            // A chunk that has changed a shared array must be won or lost for good.
            add_extents(part, false, direct && !part.attempt->task().has_counted_results(), false);
        }
    }

    bool takes_directly(const work::Array& array) {
        std::shared_ptr<const PinnedBlock> pin =
            std::static_pointer_cast<const PinnedBlock>(array.pinned.lock());
        const bool direct = pin && !pin->released && pin->is_pinned_for(device_) &&
                            quirks::gains_from_pinning(device_);
        if (direct) {
            layout_.pins.push_back(std::move(pin));
        }
        return direct;
    }

    void add_extents(const Part& part, bool up, bool direct, bool replica) {
        const region::Rect& rect = part.rect;
        // Where the buffer is in the host's memory the rows are copied straight to their places,
        // and a command only tells the driver of it.
        const bool in_place =
            rect.rows > 1 && (part.array->borrowed || quirks::shares_host_memory(device_));
        const bool singly = !moves_as_a_rectangle(rect) || (in_place && rect.rows <= few_planes);
        for (std::uint64_t first = 0, together = 0; first < rect.rows && !rect.empty();
             first += together) {
            together = singly || first > 0 ? 1 : rect.full_rows();
            const std::uint64_t row = rect.row(first).size();
            const std::uint64_t step = in_place ? rect.pitch : row;
            (up ? layout_.uploads : layout_.downloads)
                .push_back({layout_.locations[part.location].slot,
                            position(part) + (first * rect.pitch), ((together - 1) * step) + row,
                            direct, layout_.copies.size(), 1, in_place ? 1 : together, rect.pitch});
            add_copy(part, up, 0, replica, {first, first + together}, step);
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
    route.flowing = layout.counted.empty() &&
                    staged > (staged_in_place && has_fallback ? tuning::held_results_in_place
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
    if (!counted.empty()) {
        arranger.add_count_downloads(batch);
    }
    results = route_for(*this, !downloads.empty() && !quirks::shares_host_memory(device),
                        batch.has_fallback);
}

void Layout::size_counted_results(Batch& batch) {
    for (const CountedResult& result : counted) {
        Attempt& attempt = batch.attempts[result.attempt];
        const work::Array& array = attempt.task().arrays[result.array];
        const std::uint64_t each = array.is_shared() ? sizeof(work::Change) : array.appended_bytes;
        const std::uint64_t room = slots[result.elements.slot].bytes - result.elements.offset;
        // An attempt that was not launched has left noise for a count.
        const std::uint64_t count =
            attempt.stale() ? 0
                            : work::read_count(std::span(result.count).first(result.counter_bytes));
        std::vector<std::byte>& partial = attempt.partials[result.partial];
        partial.resize(std::min(count, room / each) * each);
        attempt.bytes_down += partial.size();
        if (!partial.empty()) {
            downloads.push_back({result.elements.slot, result.elements.offset, partial.size(),
                                 false, copies.size(), 1});
            copies.push_back({&attempt.active->gate, &attempt, partial.data(), 0, partial.size()});
        }
    }
}

std::uint64_t Layout::transient_bytes() const {
    std::uint64_t bytes = 0;
    for (const Slot& slot : slots) {
        bytes += slot.kind == Slot::Kind::resident ? 0 : slot.bytes;
    }
    return std::max<std::uint64_t>(bytes, 1);
}

} // namespace clsched::device
