#pragma once

// What the templates of arguments.hpp hand to the compiled library. Not for use by applications.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <variant>

namespace clsched::detail {

enum class Category : std::uint8_t {
    signed_integer,
    unsigned_integer,
    real,
    complex,
    raw_byte,
    record
};

struct Element {
    Category category = Category::record;
    std::size_t size = 0;
};

/// By its form, since <complex> is slow to compile.
template <class T>
concept Complex = requires(const T& number) {
    { number.imag() } -> std::floating_point;
    requires sizeof(T) == 2 * sizeof(number.imag());
};

template <class T>
constexpr Element element_of() {
    if constexpr (std::is_same_v<T, std::byte>) {
        return {Category::raw_byte, 1};
    } else if constexpr (std::is_enum_v<T>) {
        return element_of<std::underlying_type_t<T>>();
    } else if constexpr (std::is_floating_point_v<T>) {
        return {Category::real, sizeof(T)};
    } else if constexpr (Complex<T>) {
        return {Category::complex, sizeof(T)};
    } else if constexpr (std::is_integral_v<T>) {
        return {std::is_signed_v<T> ? Category::signed_integer : Category::unsigned_integer,
                sizeof(T)};
    } else {
        return {Category::record, sizeof(T)};
    }
}

struct Reducer {
    Reducer() = default;
    Reducer(const Reducer&) = delete;
    Reducer& operator=(const Reducer&) = delete;
    virtual ~Reducer() = default;

    [[nodiscard]] virtual const void* identity() const = 0;
    /// `partial` need not be aligned.
    virtual void combine(void* total, const std::byte* partial, std::size_t count) = 0;
};

enum class Mode : std::uint8_t { in, out, inout, whole, reduction, scratch };

class Store;

struct ArrayArgument {
    Mode mode = Mode::in;
    Element element;
    /// Null for scratch, which its `owner` identifies.
    void* data = nullptr;
    std::uint64_t count = 0;
    /// Elements for each index or work-group; 0 shares `count` out evenly.
    std::uint64_t stride = 0;
    bool per_group = false;
    std::uint64_t halo = 0;
    std::shared_ptr<const void> owner;
    std::shared_ptr<Reducer> reducer;
    /// Set for a `Buffer`, with the byte of it that `data` points to.
    Store* store = nullptr;
    std::uint64_t origin = 0;
};

struct LocalArgument {
    Element element;
    std::uint64_t count = 0;
};

struct RecordArgument {
    std::string bytes;
};

using Argument =
    std::variant<std::int64_t, std::uint64_t, double, RecordArgument, LocalArgument, ArrayArgument>;

} // namespace clsched::detail
