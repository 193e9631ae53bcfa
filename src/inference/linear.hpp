#pragma once

// Linear forms over integer symbols, and their bounds under linear constraints.

#include <boost/container/small_vector.hpp>

#include <array>
#include <cstdint>
#include <optional>

namespace clsched::inference {

/// It holds any 64-bit value, signed or not, times any coefficient.
__extension__ using Wide = __int128;

inline constexpr Wide largest_coefficient = Wide{1} << 40U;

constexpr Wide magnitude(Wide a) {
    return a < 0 ? -a : a;
}
/// `b` is positive.
constexpr Wide floor_of(Wide a, Wide b) {
    return (a / b) - (a % b < 0 ? 1 : 0);
}
constexpr Wide ceiling_of(Wide a, Wide b) {
    return -floor_of(-a, b);
}
Wide common_divisor(Wide a, Wide b);

/// Both ends are included.
struct Bounds {
    Wide low = 0;
    Wide high = 0;

    /// The values of an integer type.
    static Bounds of_type(unsigned bits, bool is_signed);

    [[nodiscard]] bool empty() const { return low > high; }
    [[nodiscard]] bool contains(Bounds other) const {
        return other.empty() || (low <= other.low && other.high <= high);
    }
    friend bool operator==(Bounds, Bounds) = default;
};

inline constexpr Bounds no_values{1, 0};
Bounds hull(Bounds a, Bounds b);

using SymbolId = std::uint32_t;

struct Term {
    SymbolId symbol = 0;
    Wide coefficient = 0;

    friend bool operator==(const Term&, const Term&) = default;
};

struct Form {
    Form() = default;
    Form(Wide number) : constant(number) {}
    static Form of(SymbolId symbol, Wide coefficient = 1);

    [[nodiscard]] Wide coefficient_of(SymbolId symbol) const;
    [[nodiscard]] Form without(SymbolId symbol) const;
    /// Of its coefficients and its constant, and so of all its values.
    [[nodiscard]] Wide divisor() const;
    /// `{a, b}` such that it is `a * divisor + b`, with each multiple of the divisor in `a`.
    [[nodiscard]] std::pair<Form, Form> divided_by(Wide divisor) const;

    friend Form operator+(const Form& a, const Form& b);
    friend Form operator*(Form a, Wide factor);
    friend Form operator-(const Form& a, const Form& b) { return a + (b * -1); }
    friend bool operator==(const Form&, const Form&) = default;

    /// By rising symbol, and none with a zero.
    boost::container::small_vector<Term, 3> terms;
    Wide constant = 0;
};

/// Symbols with their bounds, and forms that are known not to be negative.
class System {
public:
    SymbolId add_symbol(Bounds bounds);
    [[nodiscard]] Bounds& operator[](SymbolId symbol) { return symbols_[symbol]; }
    [[nodiscard]] Bounds operator[](SymbolId symbol) const { return symbols_[symbol]; }

    /// Returns the form divided by its coefficients' divisor, unless it has become part of its one
    /// symbol's bounds or follows from those. It may leave no solution.
    std::optional<Form> require(Form not_negative);

    /// From the symbols' own bounds alone.
    [[nodiscard]] Bounds rough_bounds(const Form& form) const;
    /// They may be too wide, and are never too narrow. Empty ones mean that there is no solution.
    [[nodiscard]] Bounds bounds(const Form& form) const;

private:
    boost::container::small_vector<Bounds, 16> symbols_;
    boost::container::small_vector<Form, 2> constraints_;
};

} // namespace clsched::inference
