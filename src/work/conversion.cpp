#include "work/conversion.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

namespace clsched::work {
namespace {

using detail::Element;

bool is_integer(Category category) {
    return category == Category::signed_integer || category == Category::unsigned_integer;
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

/// Refuses the parameter unless it is of the kind that the argument fills.
void expect(bool suits, const Parameter& parameter, std::string_view given) {
    if (parameter.space == Space::unsupported) {
        throw Mismatch(fmt::format("{} arguments are not supported; pass the data as a global "
                                   "pointer",
                                   parameter.type_name.starts_with("image")
                                       ? "image"
                                       : std::string_view(parameter.type_name)));
    }
    if (suits) {
        return;
    }
    if (parameter.is_buffer()) {
        throw Mismatch(fmt::format("it needs memory but was given {}; pass in(x), out(x), "
                                   "inout(x) or whole(x)",
                                   given));
    }
    if (parameter.space == Space::local) {
        throw Mismatch(fmt::format("it was given {}; pass local_memory<T>(count)", given));
    }
    throw Mismatch(fmt::format("it needs a value but was given {}; pass the value itself", given));
}

template <class T>
void append_bytes(T value, std::string& values) {
    values.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

template <class T, class Number>
void append_integer(Number number, std::string& values) {
    using Limits = std::numeric_limits<T>;
    bool fits = false;
    if constexpr (std::is_floating_point_v<Number>) {
        if (number != std::trunc(number)) {
            throw Mismatch(fmt::format("{} is not a whole number; round it, or make the "
                                       "parameter a float",
                                       number));
        }
        // The power of two above the maximum is exact as a double, which the maximum may not be.
        fits = number >= static_cast<double>(Limits::min()) &&
               number < std::ldexp(1.0, Limits::digits);
    } else {
        fits = std::in_range<T>(number);
    }
    if (!fits) {
        throw Mismatch(fmt::format("{} is outside its range of {} to {}; give the parameter a "
                                   "type that holds it",
                                   number, +Limits::min(), +Limits::max()));
    }
    append_bytes(static_cast<T>(number), values);
}

template <class Signed, class Number>
void append_integer(Number number, Category category, std::string& values) {
    if (category == Category::signed_integer) {
        append_integer<Signed>(number, values);
    } else {
        append_integer<std::make_unsigned_t<Signed>>(number, values);
    }
}

/// IEEE 754 binary16, rounded to nearest even. The value is known to be in range.
std::uint16_t to_half(double value) {
    const unsigned sign = std::signbit(value) ? 0x8000 : 0;
    if (!std::isfinite(value)) {
        return static_cast<std::uint16_t>(sign | (std::isnan(value) ? 0x7E00U : 0x7C00U));
    }
    const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
    // The leading one of a normal number carries into the exponent's field.
    const auto digits =
        static_cast<unsigned>(std::nearbyint(std::ldexp(std::abs(value), 10 - exponent)));
    return static_cast<std::uint16_t>(sign |
                                      ((static_cast<unsigned>(exponent + 14) << 10U) + digits));
}

void append_real(double number, std::size_t size, std::string& values) {
    if (size == sizeof(double)) {
        append_bytes(number, values);
        return;
    }
    constexpr double largest_half = 65504;
    const double largest = size == sizeof(float) ? std::numeric_limits<float>::max() : largest_half;
    if (std::isfinite(number) && std::abs(number) > largest) {
        throw Mismatch(fmt::format("{} is outside its range; give the parameter a type that "
                                   "holds it",
                                   number));
    }
    if (size == sizeof(float)) {
        append_bytes(static_cast<float>(number), values);
    } else {
        append_bytes(to_half(number), values);
    }
}

template <class Number>
void append_number(Number number, const Parameter& parameter, std::string& values) {
    expect(parameter.space == Space::value, parameter, "a number");
    const DeviceType& type = parameter.type;
    if (!type.is_number()) {
        throw Mismatch(fmt::format("it was given a number; pass a struct of {} bytes", type.size));
    }
    if (type.category == Category::real) {
        append_real(static_cast<double>(number), type.size, values);
    } else if (type.size == sizeof(std::int8_t)) {
        append_integer<std::int8_t>(number, type.category, values);
    } else if (type.size == sizeof(std::int16_t)) {
        append_integer<std::int16_t>(number, type.category, values);
    } else if (type.size == sizeof(std::int32_t)) {
        append_integer<std::int32_t>(number, type.category, values);
    } else {
        append_integer<std::int64_t>(number, type.category, values);
    }
}

/// Allows the usual ways of viewing the same bytes: floats as float4, a pixel as uchar4, a struct
/// as its components. Signedness is left to the user.
bool same_layout(const Element& host, const DeviceType& device) {
    if (device.size == 0 || host.category == Category::raw_byte) {
        return true;
    }
    if (host.category == Category::record) {
        return device.category == Category::record ? host.size == device.size
                                                   : host.size % device.size == 0;
    }
    if (device.category == Category::record) {
        return device.size % host.size == 0;
    }
    if (host.category == Category::complex) {
        return device.category == Category::real && host.size == 2 * device.scalar_size;
    }
    if (is_integer(host.category)) {
        const bool half_bits = device.category == Category::real && device.scalar_size == 2;
        return (is_integer(device.category) || half_bits) &&
               (host.size == device.scalar_size || host.size == device.size);
    }
    return device.category == Category::real && host.size == device.scalar_size;
}

void check_elements(const Element& host, const Parameter& parameter) {
    if (!same_layout(host, parameter.type)) {
        throw Mismatch(fmt::format("its elements are {} bytes and of another type than the {} it "
                                   "was given; use the same type on both sides",
                                   parameter.type.size, describe(host)));
    }
}

} // namespace

void append_value(const detail::Argument& argument, const Parameter& parameter,
                  std::string& values) {
    if (const auto* record = std::get_if<detail::RecordArgument>(&argument)) {
        expect(parameter.space == Space::value, parameter, "a struct");
        if (record->bytes.size() != parameter.type.size) {
            throw Mismatch(fmt::format("it is {} bytes but the struct it was given is {}; make "
                                       "their members and padding match",
                                       parameter.type.size, record->bytes.size()));
        }
        values += record->bytes;
    } else if (const auto* real = std::get_if<double>(&argument)) {
        append_number(*real, parameter, values);
    } else if (const auto* integer = std::get_if<std::int64_t>(&argument)) {
        append_number(*integer, parameter, values);
    } else {
        append_number(std::get<std::uint64_t>(argument), parameter, values);
    }
}

void check_array(const detail::ArrayArgument& array, const Parameter& parameter) {
    expect(parameter.is_buffer(), parameter, "an array");
    check_elements(array.element, parameter);
}

void check_local(const detail::LocalArgument& local, const Parameter& parameter) {
    expect(parameter.space == Space::local, parameter, "local_memory");
    check_elements(local.element, parameter);
}

} // namespace clsched::work
