#include "work/merging.hpp"

#include "support/tuning.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace clsched::work {
namespace {

void apply_changes(const Array& array, std::span<const std::byte> changes) {
    const std::size_t piece = array.shared_piece;
    const std::uint32_t one_piece = (1U << piece) - 1;
    for (; !changes.empty(); changes = changes.subspan(sizeof(Change))) {
        Change change;
        std::memcpy(&change, changes.data(), sizeof(change));
        const std::uint64_t first = change.place * changed_word;
        // The last word may reach past the array's end.
        for (std::size_t at = 0; at < changed_word && first + at + piece <= array.bytes();
             at += piece) {
            if (((change.bytes >> at) & one_piece) != 0) {
                std::copy_n(&change.value[at], piece, array.host + first + at);
            }
        }
    }
}

void join(const Array& array, const Array& counter, std::span<const std::byte> elements) {
    const std::uint64_t room = array.bytes() / array.appended_bytes;
    const std::uint64_t used = std::min(read_count({counter.host, counter.bytes()}), room);
    std::copy_n(elements.begin(), std::min(elements.size(), (room - used) * array.appended_bytes),
                array.host + (used * array.appended_bytes));
}

void for_each_merged(const BoundTask& task, const Partials& partials, const auto& visit) {
    auto partial = partials.begin();
    for (const Array& array : task.arrays) {
        if (array.is_merged()) {
            visit(array, *partial++);
        }
    }
}

} // namespace

std::uint64_t read_count(std::span<const std::byte> counter) {
    const auto as = [&](auto count) {
        std::memcpy(&count, counter.data(), sizeof(count));
        return std::uint64_t{count};
    };
    return counter.size() == sizeof(std::uint32_t) ? as(std::uint32_t{}) : as(std::uint64_t{});
}

bool is_quick_to_merge(const BoundTask& task, const Partials& partials) {
    bool is_quick = true;
    for_each_merged(task, partials, [&](const Array& array, const auto& partial) {
        // Another device's upload of a shared array could keep the caller waiting.
        is_quick &= partial.size() <= tuning::quick_reduction && !array.is_shared() &&
                    (!array.reduction || array.reducer->is_standard());
    });
    return is_quick;
}

void merge(ActiveTask& active, const Partials& partials) {
    const BoundTask& task = active.task;
    // Appends come first, while their counters still say where the earlier elements end.
    for_each_merged(task, partials, [&](const Array& array, const auto& partial) {
        if (array.is_appended()) {
            join(array, task.arrays[array.counter], partial);
        } else if (array.is_shared()) {
            const std::scoped_lock lock(active.merge_mutex);
            apply_changes(array, partial);
        }
    });
    for_each_merged(task, partials, [&](const Array& array, const auto& partial) {
        if (array.reduction) {
            array.reducer->combine(array.host, partial.data(), array.bytes() / array.element.size);
        }
    });
}

} // namespace clsched::work
