#include "work/footprints.hpp"

#include "work/access.hpp"
#include "work/source.hpp"

#include <algorithm>
#include <tuple>

namespace clsched::work {

using detail::Access;
using detail::ArrayArgument;
using detail::Mode;
using region::Writes;

bool may_keep_a_tail(const ArrayArgument& array, const Range& range) {
    const auto& size = Access::size(range);
    const detail::Arrangement& parts = arrangement_of(array);
    const bool has_gaps =
        parts.shift > 0 || parts.skip > 0 || parts.pitch > 0 || parts.rows ||
        (parts.image_dimensions > 0 &&
         size.at(Access::split_axis(range)) < parts.image_size.at(parts.image_dimensions - 1));
    return has_gaps || std::ranges::find(size, 0) != size.end() ||
           Access::offset(range) != Sizes{} ||
           (array.stride != 0 &&
            (array.per_group || product_up_to(size.at(Access::split_axis(range)), array.stride,
                                              far) < array.count / parts.planes));
}

void add_mention(region::AccessMap& access, Mode mode, bool keeps_a_tail, bool in_first_step) {
    if (mode == Mode::scratch) {
        return;
    }
    access.reads |= in_first_step && mode != Mode::out;
    if (in_first_step && mode == Mode::out && keeps_a_tail) {
        access.writes = Writes::some;
    } else if (writes(mode) && access.writes == Writes::none) {
        access.writes = Writes::all;
    }
}

region::Footprints footprints_of(const Range& range, Steps steps) {
    struct Mention {
        region::Region array;
        std::size_t step = 0;
        const ArrayArgument* argument = nullptr;
    };
    region::Footprints footprints;
    nofail::small_vector<Mention, 8> mentions;
    for_each_array(steps, [&](const ArrayArgument& array, ArgumentIndex where) {
        if (array.mode != Mode::scratch) {
            mentions.push_back({region_of(array), where.step, &array});
        }
    });
    std::ranges::sort(mentions, {}, [](const Mention& mention) {
        return std::tie(mention.array.data, mention.array.begin, mention.array.end, mention.step);
    });
    for (auto next = mentions.begin(); next != mentions.end();) {
        const Mention first = *next;
        region::AccessMap access{first.array, {}};
        for (; next != mentions.end() && next->array == first.array; ++next) {
            const Mode mode = next->argument->mode;
            add_mention(access, mode,
                        mode == Mode::out &&
                            may_keep_a_tail(*next->argument, range_of(steps[next->step], range)),
                        next->step == first.step);
        }
        footprints.push_back(access.footprint({}));
    }
    // A program's own variables order its jobs as an array would.
    for (const detail::Step& step : steps) {
        if (!step.kernel->source->variables.empty()) {
            const region::Region token = region::in_user_memory(step.kernel->source.get(), 1);
            footprints.push_back(region::AccessMap{token, {}, false, Writes::all}.footprint({}));
        }
    }
    return footprints;
}

} // namespace clsched::work
