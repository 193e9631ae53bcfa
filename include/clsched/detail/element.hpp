#pragma once

// What numbers a host type holds, so that they can be compared with a kernel's. Not for use by
// applications.

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace clsched::detail {

enum class Category : std::uint8_t {
    signed_integer,
    unsigned_integer,
    real,
    complex,
    raw_byte,
    record,
    /// Separate numbers, such as a Python tuple's, whose bytes mean nothing together.
    list
};

/// Numbers of one type that follow each other in an element.
struct Field {
    std::size_t offset = 0;
    Category category = Category::raw_byte;
    /// Of each.
    std::size_t size = 0;
    std::size_t count = 1;

    friend bool operator==(const Field&, const Field&) = default;
};

struct Element {
    Category category = Category::record;
    std::size_t size = 0;
    /// Those of a record's numbers that are known, by rising offset. They have static lifetime.
    std::span<const Field> fields{}; // NOLINT(readability-redundant-member-init)
    /// The type was not chosen by a programmer with the kernel in view, as a C++ type is, so it is
    /// never meant to be seen as another. Its fields are all known.
    bool is_exact = false;
    /// Whatever its fields leave out is padding.
    bool is_complete = false;
};

/// By its form, since <complex> is slow to compile.
template <class T>
concept Complex = requires(const T& number) {
    { number.imag() } -> std::floating_point;
    requires sizeof(T) == 2 * sizeof(number.imag());
};

template <class T>
inline constexpr bool is_half = false;
#ifdef __FLT16_MAX__
template <>
inline constexpr bool is_half<_Float16> = true;
#endif

template <class T>
inline constexpr bool is_std_array = false;
template <class T, std::size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

/// All of `T` as one field. Its count is zero if `T` is not just numbers of one type.
template <class T>
constexpr Field field_of() {
    const auto repeated = [](Field field) {
        field.count = field.count == 0 ? 0 : sizeof(T) / field.size;
        return field;
    };
    if constexpr (std::is_same_v<T, std::byte>) {
        return {0, Category::raw_byte, 1};
    } else if constexpr (std::is_enum_v<T>) {
        return field_of<std::underlying_type_t<T>>();
    } else if constexpr (std::is_floating_point_v<T> || is_half<T>) {
        return {0, Category::real, sizeof(T)};
    } else if constexpr (std::is_integral_v<T>) {
        return {0, std::is_signed_v<T> ? Category::signed_integer : Category::unsigned_integer,
                sizeof(T)};
    } else if constexpr (Complex<T>) {
        return {0, Category::real, sizeof(T) / 2, 2};
    } else if constexpr (std::is_array_v<T>) {
        return repeated(field_of<std::remove_all_extents_t<T>>());
    } else if constexpr (is_std_array<T>) {
        return repeated(field_of<typename T::value_type>());
    } else if constexpr (requires {
                             requires std::is_union_v<T> && std::is_array_v<decltype(T::s)> &&
                                          sizeof(T::s) == sizeof(T);
                         }) {
        // OpenCL's vector types, such as cl_float4.
        return field_of<decltype(T::s)>();
    } else {
        return {0, Category::record, sizeof(T), 0};
    }
}

/// Further members of a struct, and those of a very large one, go unchecked.
inline constexpr std::size_t most_fields = 48;
inline constexpr std::size_t largest_probed = 4096;

struct Fields {
    std::array<Field, most_fields> all{};
    /// The byte that each was filled with.
    std::array<unsigned char, most_fields> marks{};
    std::size_t count = 0;
    bool is_complete = true;
};

/// Initialises whatever member comes next in an aggregate, noting its type, with bytes that then
/// show where it lies.
struct MemberProbe {
    template <class T>
        requires((!std::is_aggregate_v<T> || std::is_union_v<T>) &&
                 std::is_trivially_copyable_v<T> && std::is_trivially_copy_constructible_v<T>)
    operator T() const {
        constexpr Field field = field_of<T>();
        std::array<unsigned char, sizeof(T)> bytes{};
        // The bytes must be a value of the type. An enum takes any if its own type is fixed.
        if (field.count > 0 && field.size <= sizeof(double) &&
            (!std::is_enum_v<T> || requires { T{0}; })) {
            const auto mark =
                static_cast<unsigned char>(std::is_same_v<T, bool> ? 1 : fields->count + 2);
            bytes.fill(mark);
            fields->marks[fields->count] = mark;
            fields->all[fields->count++] = field;
        } else {
            fields->is_complete = false;
        }
        return std::bit_cast<T>(bytes);
    }

    Fields* fields;
};

#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif

/// Initialises as many members as `T` has, up to the limit.
template <class T, std::size_t... I>
void probe_members(void* storage, MemberProbe probe, std::index_sequence<I...> /*members*/) {
    if constexpr (sizeof...(I) < most_fields &&
                  requires { T{(static_cast<void>(I), probe)..., probe}; }) {
        detail::probe_members<T>(storage, probe, std::make_index_sequence<sizeof...(I) + 1>());
    } else if constexpr (sizeof...(I) > 0) {
        probe.fields->is_complete = sizeof...(I) < most_fields;
        ::new (storage) T{(static_cast<void>(I), probe)...};
    }
}

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

/// Finds each member's bytes, and drops those from the first that has none, such as a bit-field.
inline void locate_members(Fields& fields, const volatile unsigned char* bytes, std::size_t size) {
    std::size_t at = 0;
    for (std::size_t i = 0; i < fields.count; ++i) {
        Field& field = fields.all[i];
        const std::size_t length = field.size * field.count;
        std::size_t run = 0;
        for (; at < size && run < length; ++at) {
            run = bytes[at] == fields.marks[i] ? run + 1 : 0;
        }
        field.offset = at - run;
        fields.count = run < length ? i : fields.count;
        fields.is_complete &= run == length;
    }
}

template <class T>
Fields probe_fields() {
    alignas(T) static std::array<unsigned char, sizeof(T)> storage{};
    Fields fields;
    detail::probe_members<T>(storage.data(), {&fields}, {});
    locate_members(fields, storage.data(), storage.size());
    return fields;
}

template <class T>
Element element_of() {
    static constexpr Field whole = field_of<T>();
    if constexpr (whole.count == 1 && !std::is_class_v<T> && !std::is_union_v<T> &&
                  !std::is_array_v<T>) {
        return {whole.category, sizeof(T)};
    } else if constexpr (whole.count > 0) {
        return {Complex<T> ? Category::complex : Category::record, sizeof(T), {&whole, 1}};
    } else if constexpr (std::is_aggregate_v<T> && std::is_class_v<T> &&
                         sizeof(T) <= largest_probed) {
        static const Fields fields = probe_fields<T>();
        return {Category::record,
                sizeof(T),
                {fields.all.data(), fields.count},
                false,
                fields.is_complete && fields.count > 0};
    } else {
        return {Category::record, sizeof(T)};
    }
}

} // namespace clsched::detail
