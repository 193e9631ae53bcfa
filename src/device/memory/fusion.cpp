#include "device/memory/fusion.hpp"

#include "device/memory/layout.hpp"

#include <algorithm>
#include <cstring>

namespace clsched::device {
namespace {

using work::Binding;

/// Tasks that write no Buffer cannot depend on each other within a batch. What they read of one
/// must be in the same allocation for all, since a launch has one buffer for each parameter.
bool are_alike(const Batch& batch, const Layout& layout, std::size_t one, std::size_t other) {
    const work::BoundTask& a = batch.attempts[one].task();
    const work::BoundTask& b = batch.attempts[other].task();
    const auto same_binding = [&](const Binding& x, const Binding& y) {
        if (x.kind != Binding::Kind::array) {
            return x.size == y.size;
        }
        const std::size_t slot = layout.locations_of(one)[x.index].slot;
        return slot == layout.locations_of(other)[y.index].slot &&
               (slot == ArrayLocation::unplaced || slot == ArrayLocation::null ||
                (layout.slots[slot].kind == Slot::Kind::resident &&
                 !a.arrays[x.index].has_output() && !b.arrays[y.index].has_output()));
    };
    const work::Step& x = a.steps.front();
    const work::Step& y = b.steps.front();
    return x.program == y.program && x.signature == y.signature && x.group == y.group &&
           static_cast<const work::Grid&>(a) == b &&
           std::ranges::equal(x.bindings, y.bindings, same_binding);
}

std::size_t cell_bytes(const Binding& binding) {
    return binding.kind == Binding::Kind::array ? sizeof(std::int64_t) : binding.size;
}

} // namespace

bool is_fusable(const Attempt& attempt) {
    const work::BoundTask& task = attempt.task();
    const work::Step& step = task.steps.front();
    const std::uint64_t group = std::max<std::uint64_t>(step.group.at(task.split_axis), 1);
    return task.images.empty() && task.samplers.empty() && !task.has_counted_results() &&
           task.steps.size() == 1 && !step.is_library && !step.grid && task.dimensions < 3 &&
           step.signature->variable.empty() && attempt.indices == task.all() &&
           attempt.indices.size() <= work::longest_launch && attempt.indices.size() % group == 0;
}

void plan_fusions(const Batch& batch, const nofail::vector<bool>& fusable, Layout& layout) {
    std::size_t bytes = 0;
    for (std::size_t first = 0, end = 0; first < fusable.size(); first = end) {
        end = first + 1;
        while (fusable[first] && end < fusable.size() && fusable[end] &&
               are_alike(batch, layout, first, end)) {
            ++end;
        }
        if (end - first > 1) {
            Fusion& fusion = layout.fusions.emplace_back(Fusion{first, end - first, {}});
            for (const Binding& binding : batch.attempts[first].task().steps.front().bindings) {
                if (binding.kind != Binding::Kind::local) {
                    fusion.columns.push_back(static_cast<std::int64_t>(bytes));
                    bytes += round_up(fusion.count * cell_bytes(binding), plan::array_alignment);
                }
            }
        }
    }
    layout.table.resize(bytes);
}

void fill_table(const Batch& batch, Layout& layout) {
    for (const Fusion& fusion : layout.fusions) {
        for (std::size_t row = 0; row < fusion.count; ++row) {
            const work::BoundTask& task = batch.attempts[fusion.first + row].task();
            const std::span locations = layout.locations_of(fusion.first + row);
            auto column = fusion.columns.begin();
            for (const Binding& binding : task.steps.front().bindings) {
                if (binding.kind != Binding::Kind::local) {
                    const void* cell =
                        binding.kind == Binding::Kind::array
                            ? static_cast<const void*>(&locations[binding.index].origin)
                            : &task.values[binding.index];
                    std::memcpy(layout.table.data() + *column++ + (row * cell_bytes(binding)), cell,
                                cell_bytes(binding));
                }
            }
        }
    }
}

} // namespace clsched::device
