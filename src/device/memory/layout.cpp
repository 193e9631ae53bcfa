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
    Arranger(Layout& layout, const DeviceProperties& device,
             std::span<const plan::Allocation> windows)
        : layout_(layout), device_(device), windows_(windows) {}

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
                       packed_bytes_ + room <= largest_piece) {
                packed_bytes_ += room;
                packed_.push_back(part);
            } else {
                place_alone(part, i, replica, rebases);
            }
        }
    }

    /// Small arrays share one buffer, one upload and one download.
    void pack() {
        if (packed_.empty()) {
            return;
        }
        const std::size_t slot = layout_.slots.size();
        std::uint64_t end = 0;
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

    /// `bytes` are of the part's slice.
    void add_copy(const Part& part, bool up, work::Interval bytes, std::uint64_t at, bool replica) {
        const bool fills = up && part.array->reduction;
        layout_.copies.push_back({part.attempt, fills ? nullptr : part.host + bytes.begin, at,
                                  bytes.size(), replica, part.array->in_place(),
                                  fills ? part.array : nullptr, bytes.begin});
    }

    void gather(std::size_t slot, bool up) {
        const auto moves = [&](const Part& part) {
            return part.slice.size() > 0 &&
                   (up ? part.array->has_input() : part.array->has_output());
        };
        Transfer transfer{slot, largest_piece, 0, false, layout_.copies.size(), 0};
        for (const Part& part : packed_) {
            transfer.offset =
                moves(part) ? std::min(transfer.offset, position(part)) : transfer.offset;
        }
        for (const Part& part : packed_) {
            if (moves(part)) {
                const std::uint64_t at = position(part) - transfer.offset;
                add_copy(part, up, {0, part.slice.size()}, at, false);
                transfer.bytes = std::max(transfer.bytes, at + part.slice.size());
                ++transfer.copy_count;
            }
        }
        if (transfer.copy_count > 0) {
            (up ? layout_.uploads : layout_.downloads).push_back(transfer);
        }
    }

    void place_resident(const Part& part, bool rebases) {
        const work::Array& array = *part.array;
        const plan::Allocation window = windows_.front();
        windows_ = windows_.subspan(1);
        const std::uint64_t bytes = part.slice.size();
        DeviceCopy device_copy{layout_.first_location.size() - 1,
                               {},
                               {},
                               bytes,
                               array.has_input(),
                               array.has_output()};
        if (bytes > 0) {
            const auto known = std::ranges::find(layout_.slots, window.id, &Slot::window);
            device_copy.window = {static_cast<std::size_t>(known - layout_.slots.begin()),
                                  array.access.array.begin + part.slice.begin -
                                      window.region.begin};
            if (known == layout_.slots.end()) {
                layout_.slots.push_back({.kind = Slot::Kind::window,
                                         .bytes = window.region.size(),
                                         .window = window.id});
            }
            const bool usable = !array.misaligned &&
                                (rebases || array.access.array.begin == window.region.begin) &&
                                (!array.exposed || device_copy.window.offset == 0) &&
                                (!array.constant || window.region.size() <= device_.constant_bytes);
            if (usable) {
                place(part, device_copy.window.slot, device_copy.window.offset);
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
        if (array.has_output() && part.slice.size() > 0) {
            cut(part, false, true, false);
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
            cut(part, true, direct, replica);
        }
        if (array.has_output()) {
            cut(part, false, direct, false);
        }
    }

    void cut(const Part& part, bool up, bool direct, bool replica) {
        const std::uint64_t total = part.slice.size();
        const std::uint64_t step = direct ? total : largest_piece;
        for (std::uint64_t done = 0; done < total; done += step) {
            const std::uint64_t bytes = std::min(step, total - done);
            (up ? layout_.uploads : layout_.downloads)
                .push_back({layout_.locations[part.location].slot, position(part) + done, bytes,
                            direct, layout_.copies.size(), 1});
            add_copy(part, up, {done, done + bytes}, 0, replica);
        }
    }

    Layout& layout_;
    const DeviceProperties& device_;
    /// Those that no array has taken yet.
    std::span<const plan::Allocation> windows_;
    nofail::vector<Part> packed_;
    std::uint64_t packed_bytes_ = 0;
};

} // namespace

Layout::Layout(Batch& batch, const DeviceProperties& device, const nofail::vector<bool>& rebases) {
    Arranger arranger(*this, device, batch.allocations);
    for (std::size_t i = 0; i < batch.attempts.size(); ++i) {
        arranger.add(batch.attempts[i], rebases[i]);
    }
    arranger.pack();
}

} // namespace clsched::device
