#pragma once

// How a kernel uses memory. In each function `x` is a contiguous range of trivially copyable
// elements, one such variable, a shared_ptr to either, or a Buffer. A job borrows `x` until it
// ends, so a temporary container does not compile.

#include <clsched/detail/argument.hpp>
#include <clsched/detail/count.hpp>
#include <clsched/detail/memory.hpp>

#include <cstring>
#include <functional>
#include <memory>
#include <utility>

namespace clsched {
namespace detail {

template <Mode M, class T>
struct ArrayView {
    ArrayArgument array;

    /// `k` elements for each index of the range's last dimension.
    template <Integer K>
    [[nodiscard]] ArrayView stride(K k) const
        requires(M != Mode::whole && M != Mode::reduction)
    {
        ArrayView result = *this;
        result.array.stride = count(k, 1, "a stride");
        result.array.per_group = false;
        return result;
    }

    /// `k` elements for each work-group of the range's last dimension.
    template <Integer K>
    [[nodiscard]] ArrayView per_group(K k) const
        requires(M != Mode::whole && M != Mode::reduction)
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
        ArrayView result = *this;
        result.array.halo = count(k, 0, "a halo");
        return result;
    }
};

template <Mode M, class X>
using ViewOf = ArrayView<M, typename SpanOf<X>::value_type>;

template <class T>
struct LocalView {
    LocalArgument local;
};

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
