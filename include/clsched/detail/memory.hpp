#pragma once

// Recognises the host memory that an argument may name. Not for use by applications.

#include <clsched/detail/argument.hpp>
#include <clsched/error.hpp>

#include <memory>
#include <ranges>
#include <span>
#include <type_traits>

namespace clsched {
template <class T>
class Buffer;
} // namespace clsched

namespace clsched::detail {

template <class T>
inline constexpr bool is_buffer = false;
template <class T>
inline constexpr bool is_buffer<Buffer<T>> = true;

CLSCHED_API void* host_copy_of(const DataObject& object);

struct BufferParts {
    template <class T>
    static std::span<T> span(const Buffer<T>& buffer) {
        return {buffer.data_, buffer.size_};
    }

    template <class T>
    static void describe(const Buffer<T>& buffer, ArrayArgument& array) {
        if (buffer.size_ > 0) {
            array.owner = buffer.object_;
            array.object = buffer.object_.get();
            array.origin = static_cast<std::size_t>(buffer.data_ -
                                                    static_cast<T*>(host_copy_of(*array.object))) *
                           sizeof(T);
        }
    }
};

template <class T>
inline constexpr bool is_shared_ptr = false;
template <class T>
inline constexpr bool is_shared_ptr<std::shared_ptr<T>> = true;

/// Means the same on a device as on the host: no addresses, as far as the type can tell.
template <class T>
concept Plain =
    std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_member_pointer_v<T> &&
    !std::is_null_pointer_v<T> && !std::ranges::borrowed_range<T> &&
    !std::ranges::view<std::remove_cv_t<T>> && !std::contiguous_iterator<std::remove_cv_t<T>> &&
    std::is_same_v<std::unwrap_reference_t<std::remove_cv_t<T>>, std::remove_cv_t<T>>;

template <class T>
concept Elements = std::ranges::contiguous_range<T&> && std::ranges::sized_range<T&> &&
                   Plain<std::ranges::range_value_t<T&>>;

template <class T>
concept Storage = Elements<T> || (!std::ranges::range<T&> && Plain<T>);

/// Outlives the call that names it: an lvalue, a view, or something that the job can co-own.
template <class X>
concept Memory = is_buffer<std::remove_cvref_t<X>> ||
                 (is_shared_ptr<std::remove_cvref_t<X>> &&
                  Storage<typename std::remove_cvref_t<X>::element_type> &&
                  std::is_same_v<std::remove_cvref_t<X>,
                                 std::shared_ptr<typename std::remove_cvref_t<X>::element_type>>) ||
                 (Storage<std::remove_reference_t<X>> &&
                  (std::is_lvalue_reference_v<X> || std::ranges::borrowed_range<X>));

template <class X>
auto span_of(X& x) {
    if constexpr (is_shared_ptr<std::remove_cv_t<X>>) {
        if (!x) {
            throw Error(errc::invalid_argument,
                        "a kernel argument is a null shared_ptr; pass one that holds a container");
        }
        return span_of(*x);
    } else if constexpr (is_buffer<std::remove_cv_t<X>>) {
        return BufferParts::span(x);
    } else if constexpr (Elements<X>) {
        return std::span(std::ranges::data(x), static_cast<std::size_t>(std::ranges::size(x)));
    } else {
        return std::span<X>(std::addressof(x), 1);
    }
}

template <class X>
using SpanOf = decltype(span_of(std::declval<std::remove_reference_t<X>&>()));

template <class X>
concept WritableMemory = Memory<X> && !std::is_const_v<typename SpanOf<X>::element_type>;

template <class X>
ArrayArgument describe(Mode mode, X& x) {
    const auto elements = span_of(x);
    using T = typename decltype(elements)::value_type;
    ArrayArgument array;
    array.mode = mode;
    array.element = element_of<T>();
    // The mode, which the concepts tie to constness, keeps const memory from being written.
    array.data = const_cast<T*>(elements.data());
    array.count = elements.size();
    if constexpr (is_shared_ptr<std::remove_cv_t<X>>) {
        array.owner = x;
    } else if constexpr (is_buffer<std::remove_cv_t<X>>) {
        BufferParts::describe(x, array);
    }
    return array;
}

} // namespace clsched::detail
