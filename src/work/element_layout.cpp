#include "work/element_layout.hpp"

#include "work/mismatch.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clsched::work {
namespace {

using detail::Element;
using detail::Field;

bool is_integer(Category category) {
    return category == Category::signed_integer || category == Category::unsigned_integer;
}

bool is_bytes(const Field& field) {
    return field.size == 1;
}

std::size_t end_of(const Field& field) {
    return field.offset + (field.size * field.count);
}

std::string describe(const Field& field) {
    return work::describe(Element{field.category, field.size});
}

/// Signedness is left to the user. Unsigned integers may also hold halfs, for which C++ has no
/// type, or a vector of narrower integers, such as a pixel.
bool same_numbers(const Field& host, const Field& device) {
    const bool holds_bits = host.category == Category::unsigned_integer;
    if ((host.offset - device.offset) % std::min(host.size, device.size) != 0) {
        return false;
    }
    if (host.size != device.size) {
        return holds_bits && is_integer(device.category) && host.size == device.size * device.count;
    }
    return is_integer(host.category) == is_integer(device.category) ||
           (holds_bits && host.size == 2);
}

/// Both are numbers, or vectors of them.
bool same_numbers(const Element& host, const DeviceType& device, std::uint64_t row) {
    if (host.size == device.scalar_size) {
        return same_numbers(Field{0, host.category, host.size}, device.fields.front());
    }
    // A whole vector in each integer. An axis with an entry for each component says otherwise, as
    // does NumPy's default integer, which is signed.
    const bool is_unsigned = host.category == Category::unsigned_integer;
    const bool pixel = device.scalar_size == 1;
    return is_integer(host.category) && is_integer(device.category) && host.size == device.size &&
           (row == device.lanes ? is_unsigned && pixel : is_unsigned || pixel || !host.is_exact);
}

std::size_t overlap(const Field& field, const Fields& others) {
    std::size_t bytes = 0;
    for (const Field& other : others) {
        const std::size_t begin = std::max(field.offset, other.offset);
        bytes += std::max(begin, std::min(end_of(field), end_of(other))) - begin;
    }
    return bytes;
}

/// A kernel must not take a host struct's padding for a number. A C++ struct may lack a whole
/// member, as {x, y, z} lacks a `w`, unless it has one that the kernel's struct has no place for.
void check_padding(const Element& host, const Fields& given, const Fields& wanted) {
    const auto is_astray = [&](const Field& own) {
        return !is_bytes(own) && overlap(own, wanted) < own.size * own.count;
    };
    const bool may_lack =
        !host.is_exact && !(host.is_complete && std::ranges::any_of(given, is_astray));
    for (const Field& own : wanted) {
        const std::size_t covered = overlap(own, given);
        if (!is_bytes(own) && covered < own.size * own.count &&
            (!may_lack || (host.is_complete && covered % own.size != 0))) {
            throw Mismatch(fmt::format("it has {} from byte {} of each element on, where the "
                                       "record it was given has padding; make their members and "
                                       "padding match",
                                       describe(own), own.offset));
        }
    }
}

/// Bytes match anything, since that is how padding and packed data are written.
void compare_fields(const Element& host, const DeviceType& device) {
    Fields given = fields_of(host);
    Fields wanted = joined(device.fields);
    const std::size_t size = std::max(host.size, device.size);
    // A type of one kind of number repeats over the other.
    const bool host_is_uniform = given.size() == 1 && is_gapless(given, host.size);
    const bool device_is_uniform = device.category != Category::record;
    if (host_is_uniform) {
        given.front().count = size / given.front().size;
    }
    if (device_is_uniform && device.size < size) {
        wanted.front().count = size / wanted.front().size;
    }
    std::optional<std::pair<Field, Field>> clash;
    bool any_match = false;
    for (const Field& own : wanted) {
        for (const Field& other : given) {
            const std::size_t begin = std::max(own.offset, other.offset);
            const std::size_t end = std::min(end_of(own), end_of(other));
            if (begin < end && !is_bytes(own) && !is_bytes(other)) {
                const bool same = same_numbers(other, own);
                any_match |= same;
                clash =
                    same || clash ? clash : std::pair(Field{begin, own.category, own.size}, other);
            }
        }
    }
    if (!device_is_uniform && !clash) {
        check_padding(host, given, wanted);
    }
    // A C++ struct may be seen as the type of any of its members, as {x, y, z, id} is as a float4.
    const bool is_a_view =
        !host.is_exact && any_match && (device_is_uniform || host.category != Category::record);
    if (clash && !is_a_view) {
        throw Mismatch(fmt::format("it has {} at byte {} of each element, where it was given {}; "
                                   "use the same type on both "
                                   "sides, or pass the data as bytes if that is meant",
                                   describe(clash->first), clash->first.offset,
                                   describe(clash->second)));
    }
}

} // namespace

Fields joined(std::span<const Field> fields) {
    Fields all;
    for (const Field& field : fields) {
        if (!all.empty() && end_of(all.back()) == field.offset && all.back().size == field.size &&
            all.back().category == field.category) {
            all.back().count += field.count;
        } else {
            all.push_back(field);
        }
    }
    return all;
}

Fields fields_of(const Element& element) {
    if (element.category == Category::record || !element.fields.empty()) {
        return joined(element.fields);
    }
    return {{0, element.category, element.size, 1}};
}

bool is_gapless(const Fields& fields, std::size_t size) {
    std::size_t at = 0;
    for (const Field& field : fields) {
        at = field.offset == at ? end_of(field) : SIZE_MAX;
    }
    return at == size;
}

void check_layout(const Element& host, const DeviceType& device, std::uint64_t row) {
    if (device.size == 0 || host.category == Category::raw_byte) {
        return;
    }
    const bool host_is_record = host.category == Category::record;
    const bool device_is_record = device.category == Category::record;
    bool fits = false;
    if (host_is_record) {
        fits = device_is_record ? host.size == device.size : host.size % device.size == 0;
    } else if (device_is_record) {
        fits = device.size % host.size == 0;
    } else if (host.category == Category::complex) {
        fits = device.category == Category::real && host.size == 2 * device.scalar_size &&
               device.lanes != 3;
    } else {
        fits = same_numbers(host, device, row);
    }
    if (!fits) {
        throw Mismatch(fmt::format("its elements are {} bytes and of another type than the {} it "
                                   "was given; use the same type on both sides{}",
                                   device.size, describe(host),
                                   device.lanes == 3 ? ", with room for a fourth component" : ""));
    }
    if (host_is_record || device_is_record) {
        compare_fields(host, device);
    }
}

bool may_lack_padding(const Element& host, const DeviceType& device) {
    if (host.category == Category::record || host.category == Category::raw_byte ||
        host.size >= device.size) {
        return false;
    }
    return device.lanes == 3 ||
           (device.category == Category::record && host.size > 1 && !device.fields.empty());
}

std::string describe(const Element& element) {
    const bool real = element.category == Category::real;
    if (real && (element.size == sizeof(float) || element.size == sizeof(double))) {
        return element.size == sizeof(float) ? "floats" : "doubles";
    }
    const char* kind = is_integer(element.category) ? "integers" : "structs";
    if (real || element.category == Category::complex) {
        kind = real ? "floating-point numbers" : "complex numbers";
    }
    return fmt::format("{}-byte {}", element.size, kind);
}

} // namespace clsched::work
