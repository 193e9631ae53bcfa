// The parts of the arguments' templates that need not be inline.

#include "work/access.hpp"

#include <clsched/image.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace clsched::detail {

void set_rows(ArrayArgument& array, RowOffsets offsets) {
    if (const auto fall = std::ranges::is_sorted_until(offsets); fall != offsets.end()) {
        throw Error(errc::invalid_argument,
                    fmt::format("the rows' offset {} is {}, which is less than the {} before it; "
                                "pass each row's start and then the last one's end, not their "
                                "lengths",
                                fall - offsets.begin(), *fall, *std::prev(fall)));
    }
    rearrange(array).rows = std::make_shared<const RowOffsets>(std::move(offsets));
}

void make_image(ArrayArgument& array, const Range& size, std::uint64_t channels) {
    Arrangement& arrangement = rearrange(array);
    arrangement.image_dimensions = Access::dimensions(size);
    arrangement.image_size = Access::size(size);
    arrangement.channels = channels;
}

} // namespace clsched::detail
