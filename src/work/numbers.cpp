#include "work/numbers.hpp"

#include "work/mismatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstring>
#include <limits>
#include <utility>

namespace clsched::work {
namespace {

using detail::Category;
using detail::Field;

/// Calls `visit` with a zero of the field's integer type.
auto with_integer_type(const Field& field, const auto& visit) {
    const auto with_sign = [&]<class Signed>(Signed zero) {
        return field.category == Category::signed_integer ? visit(zero)
                                                          : visit(std::make_unsigned_t<Signed>{});
    };
    switch (field.size) {
    case sizeof(std::int8_t): return with_sign(std::int8_t{});
    case sizeof(std::int16_t): return with_sign(std::int16_t{});
    case sizeof(std::int32_t): return with_sign(std::int32_t{});
    default: return with_sign(std::int64_t{});
    }
}

template <class T>
T load(const void* bytes) {
    T value{};
    std::memcpy(&value, bytes, sizeof(T));
    return value;
}

template <class T>
void store(T value, void* bytes) {
    std::memcpy(bytes, &value, sizeof(T));
}

/// As short as the application wrote it, if it was a double.
std::string show(std::floating_point auto number) {
    const auto narrow = static_cast<double>(number);
    return narrow == number ? fmt::format("{}", narrow) : fmt::format("{}", number);
}

template <class T, class From>
T to_integer(From number) {
    using Limits = std::numeric_limits<T>;
    bool fits = false;
    if constexpr (std::is_floating_point_v<From>) {
        if (number != std::trunc(number)) {
            throw Mismatch(fmt::format(
                "{} is not a whole number; round it, or make the parameter a float", show(number)));
        }
        // The power of two above the maximum is exact, which the maximum may not be.
        fits = number >= static_cast<From>(Limits::min()) &&
               number < std::ldexp(From{1}, Limits::digits);
    } else {
        fits = std::in_range<T>(number);
    }
    if (!fits) {
        std::string text;
        if constexpr (std::is_floating_point_v<From>) {
            text = show(number);
        } else {
            text = std::to_string(number);
        }
        throw Mismatch(fmt::format(
            "{} is outside its range of {} to {}; give the parameter a type that holds it", text,
            +Limits::min(), +Limits::max()));
    }
    return static_cast<T>(number);
}

/// IEEE 754 binary16, rounded to nearest even. The value is known to be in range.
std::uint16_t to_half(std::floating_point auto value) {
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

double from_half(std::uint16_t bits) {
    const int exponent = (bits >> 10U) & 31;
    const int digits = bits & 1023;
    double value = digits == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    if (exponent < 31) {
        value = std::ldexp(static_cast<double>(digits + (exponent > 0 ? 1024 : 0)),
                           std::max(exponent, 1) - 25);
    }
    return bits >= 0x8000 ? -value : value;
}

template <class From>
void store_real(From number, std::size_t size, void* bytes) {
    using Real = std::common_type_t<From, double>;
    const auto real = static_cast<Real>(number);
    // Halfway from the largest value to the next power of two, where rounding reaches infinity.
    constexpr Real past_half = 65520;
    constexpr Real past_float = 0x1.ffffffp127;
    const Real past_double = std::numeric_limits<double>::max() * (1 + Real{0x1p-54});
    const Real narrow_limit = size == sizeof(float) ? past_float : past_half;
    const bool overflows =
        size == sizeof(double) ? std::abs(real) > past_double : std::abs(real) >= narrow_limit;
    if (std::isfinite(real) && overflows) {
        throw Mismatch(fmt::format(
            "{} is outside its range; give the parameter a type that holds it", show(real)));
    }
    if (size == sizeof(double)) {
        store(static_cast<double>(number), bytes);
    } else if (size == sizeof(float)) {
        // Not from `real`, which would round a large integer twice.
        store(static_cast<float>(number), bytes);
    } else {
        store(to_half(real), bytes);
    }
}

} // namespace

Number load_number(const Field& field, const void* bytes) {
    if (field.category != Category::real) {
        return with_integer_type(field, [&]<class T>(T /*zero*/) {
            return Number(
                static_cast<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(
                    +load<T>(bytes)));
        });
    }
    switch (field.size) {
    case sizeof(std::uint16_t): return from_half(load<std::uint16_t>(bytes));
    case sizeof(float): return static_cast<double>(load<float>(bytes));
    case sizeof(double): return load<double>(bytes);
    default: return load<long double>(bytes);
    }
}

void store_number(const Number& number, const Field& field, void* bytes) {
    std::visit(
        [&](auto value) {
            if (field.category == Category::real) {
                store_real(value, field.size, bytes);
            } else {
                with_integer_type(field,
                                  [&]<class T>(T /*zero*/) { store(to_integer<T>(value), bytes); });
            }
        },
        number);
}

} // namespace clsched::work
