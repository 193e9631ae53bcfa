#pragma once

#include <clsched/arguments.hpp>
#include <clsched/range.hpp>
#include <clsched/sampler.hpp>

namespace clsched {
namespace detail {

CLSCHED_API void make_image(ArrayArgument& array, const Range& size, std::uint64_t channels);

/// `T` is const if the pixels are.
template <class T>
struct ImageView {
    using Pixel = T;

    ArrayArgument array;

    /// The kernel sees integers of 8 or 16 bits as reals from 0, or -1 if they are signed, to 1.
    [[nodiscard]] ImageView normalized() const {
        ImageView result = *this;
        rearrange(result.array).normalized = true;
        return result;
    }

    template <Mode M>
    [[nodiscard]] ArrayView<M, std::remove_const_t<T>> as() const {
        ArrayView<M, std::remove_const_t<T>> view{array};
        view.array.mode = M;
        return view;
    }
};

template <class T>
inline constexpr bool is_image = false;
template <class T>
inline constexpr bool is_image<ImageView<T>> = true;

} // namespace detail

/// `x` as the pixels of an image, row after row, with 1, 2 or 4 numbers for each. The kernel's
/// parameter says what kind: `size` is `{w, h}` for an `image2d_t`, and `{w, h, layers}` for an
/// `image2d_array_t`. It is an argument as it is, or as `x` in `in`, `out`, `inout` and `whole`.
template <detail::Memory X, detail::Integer Channels>
[[nodiscard]] detail::ImageView<typename detail::SpanOf<X>::element_type>
image(X&& x, const Range& size, Channels channels) {
    detail::ArrayArgument array = detail::describe(detail::Mode::in, x);
    detail::make_image(array, size, detail::count(channels, 1, "an image's channels"));
    return {std::move(array)};
}

template <class T>
[[nodiscard]] auto in(const detail::ImageView<T>& x) {
    return x.template as<detail::Mode::in>();
}

template <class T>
[[nodiscard]] auto whole(const detail::ImageView<T>& x) {
    return x.template as<detail::Mode::whole>();
}

template <class T>
    requires(!std::is_const_v<T>)
[[nodiscard]] auto out(const detail::ImageView<T>& x) {
    return x.template as<detail::Mode::out>();
}

/// For a `read_write` image, or one of which the kernel writes only some pixels.
template <class T>
    requires(!std::is_const_v<T>)
[[nodiscard]] auto inout(const detail::ImageView<T>& x) {
    return x.template as<detail::Mode::inout>();
}

} // namespace clsched
