#include "work/signature.hpp"

#include <algorithm>
#include <bit>

namespace clsched::work {

std::optional<DeviceType> builtin_type(std::string_view name) {
    struct Scalar {
        std::string_view name;
        Category category;
        std::size_t size;
    };
    using enum Category;
    static constexpr std::array<Scalar, 11> scalars{{{"char", signed_integer, 1},
                                                     {"uchar", unsigned_integer, 1},
                                                     {"short", signed_integer, 2},
                                                     {"ushort", unsigned_integer, 2},
                                                     {"int", signed_integer, 4},
                                                     {"uint", unsigned_integer, 4},
                                                     {"long", signed_integer, 8},
                                                     {"ulong", unsigned_integer, 8},
                                                     {"half", real, 2},
                                                     {"float", real, 4},
                                                     {"double", real, 8}}};
    static constexpr std::array<std::pair<std::string_view, std::size_t>, 6> widths{
        {{"", 1}, {"2", 2}, {"3", 3}, {"4", 4}, {"8", 8}, {"16", 16}}};
    constexpr std::string_view atomic = "atomic_";
    name.remove_prefix(name.starts_with(atomic) ? atomic.size() : 0);

    for (const Scalar& scalar : scalars) {
        for (const auto& [suffix, width] : widths) {
            if (name.starts_with(scalar.name) && name.substr(scalar.name.size()) == suffix) {
                return DeviceType{scalar.category,
                                  scalar.size,
                                  scalar.size * std::bit_ceil(width),
                                  width,
                                  {{0, scalar.category, scalar.size, width}}};
            }
        }
    }
    return std::nullopt;
}

std::string Parameter::declaration() const {
    std::string text;
    if (space == Space::global) {
        text = is_const ? "global const " : "global ";
    } else if (space == Space::constant) {
        text = "constant ";
    } else if (space == Space::local) {
        text = "local ";
    } else if (space == Space::image) {
        text = is_write_only ? "write_only " : "read_write ";
        text = is_const ? "read_only " : text;
    }
    return text + type_name + ' ' + name;
}

bool Signature::interchangeable_with(const Signature& other) const {
    return required_group == other.required_group &&
           std::ranges::equal(parameters, other.parameters,
                              [](const Parameter& a, const Parameter& b) {
                                  return a.space == b.space && a.type == b.type;
                              });
}

} // namespace clsched::work
