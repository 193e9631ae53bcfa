#pragma once

// How a kernel uses memory. In each function `x` is a contiguous range of trivially copyable
// elements, one such variable, a shared_ptr to either, or a Buffer. A job borrows `x` until it
// ends, so a temporary container does not compile.

#include <clsched/detail/argument.hpp>
#include <clsched/detail/count.hpp>
#include <clsched/detail/export.hpp>
#include <clsched/detail/memory.hpp>

#include <cstring>
#include <functional>
#include <memory>
#include <utility>

namespace clsched {
namespace detail {

constexpr bool is_sliced(Mode mode) {
    return mode == Mode::in || mode == Mode::out || mode == Mode::inout || mode == Mode::scratch;
}

/// Throws `Error` if they fall.
CLSCHED_API void set_rows(ArrayArgument& array, RowOffsets offsets);

template <Mode M, class T>
struct ArrayView {
    ArrayArgument array;

    /// `k` elements for each index of the range's split dimension, or for each count of an append.
    template <Integer K>
    [[nodiscard]] ArrayView stride(K k) const
        requires(is_sliced(M) || M == Mode::append)
    {
        ArrayView result = *this;
        result.array.stride = count(k, 1, "a stride");
        result.array.per_group = false;
        return result;
    }

    /// `k` elements for each work-group of the range's split dimension.
    template <Integer K>
    [[nodiscard]] ArrayView per_group(K k) const
        requires(is_sliced(M))
    {
        ArrayView result = *this;
        result.array.stride = count(k, 1, "a per_group count");
        result.array.per_group = true;
        return result;
    }

    /// Also `k` strides on each side of the slice, clipped at the ends.
    template <Integer K>
    [[nodiscard]] ArrayView halo(K k) const
        requires(M == Mode::in)
    {
        return halo(k, k);
    }

    template <Integer Before, Integer After>
    [[nodiscard]] ArrayView halo(Before before, After after) const
        requires(M == Mode::in)
    {
        ArrayView result = *this;
        result.array.halo_before = count(before, 0, "a halo");
        result.array.halo_after = count(after, 0, "a halo");
        return result;
    }

    /// The array is `n` equal parts, each sliced alike: a structure of arrays, or the columns of a
    /// matrix of `n` rows.
    template <Integer N>
    [[nodiscard]] ArrayView planes(N n) const
        requires(is_sliced(M))
    {
        ArrayView result = *this;
        Arrangement& arrangement = rearrange(result.array);
        arrangement.planes = count(n, 1, "a number of planes");
        arrangement.pitch = 0;
        return result;
    }

    /// The same, for parts that start `pitch` elements apart.
    template <Integer N, Integer Pitch>
    [[nodiscard]] ArrayView planes(N n, Pitch pitch) const
        requires(is_sliced(M))
    {
        ArrayView result = planes(n);
        rearrange(result.array).pitch = count(pitch, 1, "a pitch");
        return result;
    }

    /// The first slice starts at element `k` of each plane. What lies before it is not written.
    template <Integer K>
    [[nodiscard]] ArrayView shift(K k) const
        requires(is_sliced(M))
    {
        ArrayView result = *this;
        rearrange(result.array).shift = count(k, 0, "a shift");
        return result;
    }

    /// Index `i` owns elements `offsets[i]` to `offsets[i + 1]`. They are copied now, so a loop
    /// should keep the result. For offsets in a `Buffer` that waits, as its `read` does.
    template <class Offsets>
        requires Integer<typename SpanOf<const Offsets>::value_type>
    [[nodiscard]] ArrayView rows(const Offsets& offsets) const
        requires(is_sliced(M))
    {
        if constexpr (is_buffer<Offsets>) {
            return rows(offsets.read());
        } else {
            RowOffsets own;
            own.reserve(span_of(offsets).size());
            for (const auto offset : span_of(offsets)) {
                own.push_back(count(offset, 0, "a row's offset"));
            }
            ArrayView result = *this;
            set_rows(result.array, std::move(own));
            return result;
        }
    }
};

/// One integer of the kind that atomics count with.
template <class X>
concept Counter = WritableMemory<X> && std::is_integral_v<typename SpanOf<X>::value_type> &&
                  (sizeof(typename SpanOf<X>::value_type) >= sizeof(std::int32_t));

template <Mode M, class X>
using ViewOf = ArrayView<M, typename SpanOf<X>::value_type>;

template <class T>
struct LocalView {
    LocalArgument local;
};

/// Memory that a kernel is given with no wrapper. Whatever could be a value stays one.
template <class X>
concept Bare =
    Memory<X> && (!Plain<std::remove_cvref_t<X>> || std::is_array_v<std::remove_reference_t<X>>);

/// `T` is const if the elements are.
template <class T>
ArrayView<Mode::bare, T> make_bare(ArrayArgument array) {
    array.mode = Mode::bare;
    array.is_read_only = std::is_const_v<T>;
    return {std::move(array)};
}

template <class Op, class T, template <class> class... Functors>
inline constexpr bool is_one_of_functors =
    ((std::same_as<Op, Functors<T>> || std::same_as<Op, Functors<void>>) || ...);

template <class T, class Op>
class TypedReducer final : public Reducer {
public:
    TypedReducer(Op op, const T& identity) : op_(std::move(op)), identity_(identity) {}

    [[nodiscard]] const void* identity() const override { return &identity_; }

    void combine(void* total, const std::byte* partial, std::size_t count) override {
        T* totals = static_cast<T*>(total);
        T part = identity_;
        for (std::size_t i = 0; i < count; ++i) {
            std::memcpy(static_cast<void*>(&part), partial + (i * sizeof(T)), sizeof(T));
            totals[i] = static_cast<T>(op_(totals[i], part));
        }
    }

    [[nodiscard]] bool is_standard() const override {
        return std::is_arithmetic_v<T> &&
               is_one_of_functors<Op, T, std::plus, std::multiplies, std::bit_and, std::bit_or,
                                  std::bit_xor>;
    }

private:
    Op op_;
    T identity_;
};

} // namespace detail

/// Read by the kernel. `parallel_for` slices it with the range.
template <detail::Memory X>
[[nodiscard]] detail::ViewOf<detail::Mode::in, X> in(X&& x) {
    return {detail::describe(detail::Mode::in, x)};
}

/// Written by the kernel, and not uploaded: what the kernel leaves unwritten is unspecified.
template <detail::WritableMemory X>
[[nodiscard]] detail::ViewOf<detail::Mode::out, X> out(X&& x) {
    return {detail::describe(detail::Mode::out, x)};
}

/// Read and written by the kernel.
template <detail::WritableMemory X>
[[nodiscard]] detail::ViewOf<detail::Mode::inout, X> inout(X&& x) {
    return {detail::describe(detail::Mode::inout, x)};
}

/// Read-only and complete on every device, for a `global` or `constant` pointer.
template <detail::Memory X>
[[nodiscard]] detail::ViewOf<detail::Mode::whole, X> whole(X&& x) {
    return {detail::describe(detail::Mode::whole, x)};
}

/// Each chunk gets a private `x` filled with `identity`. Every finished chunk is then combined
/// into `x`, element by element, as `x[i] = op(x[i], part[i])`: once each, one at a time, in no
/// fixed order, on any thread. If `op` throws, the job fails with that exception.
template <detail::WritableMemory X, class Op, class T = typename detail::SpanOf<X>::value_type>
    requires std::invocable<Op&, T&, T&>
[[nodiscard]] detail::ViewOf<detail::Mode::reduction, X>
reduction(X&& x, Op op, const std::type_identity_t<T>& identity) {
    detail::ArrayArgument array = detail::describe(detail::Mode::reduction, x);
    array.reducer = std::make_shared<detail::TypedReducer<T, Op>>(std::move(op), identity);
    return {std::move(array)};
}

/// Complete on every device, and read and written anywhere: a scatter, or an update in place. What
/// each chunk has changed is merged into `x`. Work-groups must not communicate through it.
template <detail::WritableMemory X>
[[nodiscard]] detail::ViewOf<detail::Mode::shared, X> shared(X&& x) {
    return {detail::describe(detail::Mode::shared, x)};
}

/// For the pointer to the atomic counter of an `append`. `count` goes on from its old value, and
/// ends as it would on one device, also past the end of the array.
template <detail::Counter X>
[[nodiscard]] detail::ViewOf<detail::Mode::reduction, X> counter(X&& count) {
    auto view = clsched::reduction(std::forward<X>(count), std::plus{}, 0);
    detail::rearrange(view.array).counter = view.array.data;
    return view;
}

/// Filled at the positions that the kernel takes from `counter(count)`. The chunks' elements are
/// joined in no fixed order, and those that do not fit are dropped.
template <detail::WritableMemory X, detail::Counter Count>
[[nodiscard]] detail::ViewOf<detail::Mode::append, X> append(X&& x, Count&& count) {
    detail::ArrayArgument array = detail::describe(detail::Mode::append, x);
    detail::rearrange(array).counter = detail::span_of(count).data();
    return {std::move(array)};
}

/// Device-only memory that the steps of a task share. Copies of the result are the same memory.
/// `count` is for the whole job, and `parallel_for` slices it like `out`.
template <detail::Plain T, detail::Integer Count>
[[nodiscard]] detail::ArrayView<detail::Mode::scratch, T> scratch(Count count) {
    detail::ArrayArgument array;
    array.mode = detail::Mode::scratch;
    array.element = detail::element_of<T>();
    array.count = detail::count(count, 0, "a scratch count");
    array.owner = std::make_shared<char>();
    return {std::move(array)};
}

/// `count` elements of work-group memory, for a `local` pointer.
template <detail::Plain T, detail::Integer Count>
[[nodiscard]] detail::LocalView<T> local_memory(Count count) {
    return {{detail::element_of<T>(), detail::count(count, 1, "a local_memory count")}};
}

} // namespace clsched
