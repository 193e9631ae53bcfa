#include "inference/launch.hpp"

#include "support/tuning.hpp"
#include "work/access.hpp"
#include "work/conversion.hpp"
#include "work/element_layout.hpp"
#include "work/geometry.hpp"
#include "work/numbers.hpp"

#include <algorithm>

namespace clsched::inference {
namespace {

using detail::Category;

/// No work-group that binding accepts is longer.
constexpr std::uint64_t most_padding = work::longest_launch / kib;

/// The bytes that the kernel gets, or none if that would take the driver's view of the parameter.
std::string bytes_for(const detail::Argument& argument, const summary::Parameter& parameter) {
    if (parameter.lane_size == 0) {
        // Binding converts a list, or a row of like numbers, member by member.
        const auto* record = std::get_if<detail::RecordArgument>(&argument);
        const work::Fields fields =
            record != nullptr ? work::fields_of(record->element) : work::Fields();
        const bool is_copied = record != nullptr && record->element.category != Category::list &&
                               (fields.size() != 1 || fields[0].category == Category::raw_byte);
        return is_copied && record->bytes.size() == parameter.size ? record->bytes : "";
    }
    work::Parameter own;
    own.type.size = parameter.size;
    own.type.scalar_size = parameter.lanes == 0 ? parameter.size : parameter.lane_size;
    own.type.lanes = std::max<std::size_t>(parameter.lanes, 1);
    for (const Category category : {Category::signed_integer, Category::unsigned_integer}) {
        own.type.category = parameter.lanes == 0 ? Category::record : category;
        own.type.fields = {
            {0, category, parameter.lane_size,
             parameter.lanes == 0 ? parameter.size / parameter.lane_size : parameter.lanes}};
        try {
            std::string bytes;
            work::append_value(argument, own, bytes);
            return bytes;
        } catch (const work::Mismatch&) { // NOLINT(bugprone-empty-catch): binding reports it.
        }
    }
    return "";
}

} // namespace

Bounds Scalar::read(const detail::Step& step) const {
    const detail::Argument& given = step.arguments[argument];
    const auto exactly = [&](auto number) {
        const unsigned spare = 64 - bits;
        const Wide value =
            static_cast<std::int64_t>(static_cast<std::uint64_t>(number) << spare) >> spare;
        return Bounds{value, value};
    };
    if (const auto* number = std::get_if<std::int64_t>(&given)) {
        return parameter.lanes == 1 ? exactly(*number) : no_values;
    }
    if (const auto* number = std::get_if<std::uint64_t>(&given)) {
        return parameter.lanes == 1 ? exactly(*number) : no_values;
    }
    if (!std::holds_alternative<double>(given) &&
        !std::holds_alternative<detail::RecordArgument>(given)) {
        return no_values;
    }
    const std::string bytes = bytes_for(given, parameter);
    if (!std::has_single_bit(bits) || bits < 8 || offset + (bits / 8) > bytes.size()) {
        return no_values;
    }
    return exactly(std::get<std::int64_t>(
        work::load_number({0, Category::signed_integer, bits / 8}, &bytes[offset])));
}

Launch::Launch(const detail::Step& call, const Range& range, const work::Sizes& required_group)
    : step(call), grid(work::grid_of(range)), group(detail::Access::local(range)),
      changing(call.arguments.size()) {
    const bool is_given = knows_groups();
    group = is_given ? group : required_group;
    for (unsigned d = 0; d < 3; ++d) {
        const bool is_padded = detail::Access::padded(range) && d < grid.dimensions;
        if (is_padded && knows_groups()) {
            grid.size.at(d) = round_up(grid.size.at(d), group.at(d));
        }
        // Other steps' work-groups may pad it further.
        largest.at(d) = grid.size.at(d) + (is_padded && !is_given ? most_padding : 0);
    }
}

Bounds Launch::scalar(std::uint32_t argument, const summary::Parameter& parameter,
                      std::uint32_t offset, unsigned bits) {
    const auto known = std::ranges::find_if(scalars, [&](const Scalar& own) {
        return own.argument == argument && own.offset == offset && own.bits == bits &&
               own.parameter.lane_size == parameter.lane_size;
    });
    if (known != scalars.end()) {
        return known->bounds;
    }
    Scalar& added = scalars.emplace_back(Scalar{argument, offset, bits, parameter, {}});
    return added.bounds = added.read(step);
}

} // namespace clsched::inference
