#include "work/sharing.hpp"

#include "support/tuning.hpp"
#include "work/access.hpp"
#include "work/geometry.hpp"
#include "work/merging.hpp"
#include "work/source.hpp"

#include <algorithm>

namespace clsched::work {

using detail::ArrayArgument;
using detail::Mode;

bool has_shared(Steps steps) {
    bool any = false;
    for_each_array(steps, [&](const ArrayArgument& array, ArgumentIndex /*where*/) {
        any |= array.mode == Mode::shared;
    });
    return any;
}

Sharing sharing_of(const Range& range, Steps steps, const CommonLimits& limits) {
    bool has_atomics = false;
    bool has_buffer = false;
    std::uint64_t shared = 0;
    std::uint64_t all = 0;
    for_each_array(steps, [&](const ArrayArgument& array, ArgumentIndex where) {
        all = std::min(all + bytes_of(array), far);
        if (array.mode == Mode::shared) {
            const detail::Step& step = steps[where.step];
            const Source& source = *step.kernel->source;
            has_atomics |= source.form == Source::Form::kernels && !array.is_inferred &&
                           source.survey.of_kernel(step.kernel->name)
                               .may_use_atomics_on(where.argument, step.arguments.size());
            has_buffer |= array.object != nullptr;
            shared = std::min(shared + bytes_of(array), far);
        }
    });
    const std::uint64_t changes = room_for_changes(shared);
    if (has_atomics || shared / changed_word > UINT32_MAX / 2 ||
        changes > limits.largest_allocation || (2 * shared) + changes > limits.memory / 4 * 3) {
        return Sharing::must_stay_whole;
    }
    if (all > std::min(limits.memory / 2, limits.largest_allocation) ||
        std::ranges::any_of(steps, [](const detail::Step& step) { return step.code != nullptr; })) {
        return Sharing::must_split;
    }
    const std::uint64_t sparse =
        product_up_to(tuning::bytes_of_a_sparse_scatter, items_of(range), far);
    return sparse < shared && !has_buffer ? Sharing::sparse : Sharing::open;
}

void keep_in_one_piece(Task& task) {
    std::vector<detail::Step>& steps = detail::Access::steps(task);
    // In host memory an append is still counted, so that only its elements come down.
    bool appends_to_a_buffer = false;
    bool any = false;
    for_each_array(steps, [&](const ArrayArgument& array, ArgumentIndex /*where*/) {
        const bool counts = array.arrangement && array.arrangement->counter != nullptr;
        appends_to_a_buffer |= counts && array.object != nullptr;
        any |= array.mode == Mode::shared;
    });
    for (std::size_t i = 0; (any || appends_to_a_buffer) && i < steps.size(); ++i) {
        for (detail::Argument& argument : steps[i].arguments) {
            auto* array = std::get_if<ArrayArgument>(&argument);
            if (array != nullptr &&
                (array->mode == Mode::shared ||
                 (appends_to_a_buffer && arrangement_of(*array).counter != nullptr))) {
                array->mode = Mode::inout;
                array->arrangement = nullptr;
                array->reducer = nullptr;
            }
        }
    }
}

} // namespace clsched::work
