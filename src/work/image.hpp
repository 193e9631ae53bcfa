#pragma once

// An image is an array like any other, which a device copies into an image object before a step
// and out of it afterwards. So it is sliced, transferred and kept as arrays are.

#include "work/signature.hpp"

#include <string>

namespace clsched::work {

/// All that tells one image object from another.
struct Image {
    /// Including that of an array's layers, which is the last.
    unsigned dimensions = 0;
    bool is_layered = false;
    Sizes size{};
    std::size_t channels = 0;
    Category category = Category::real;
    std::size_t channel_bytes = 0;
    bool normalized = false;

    [[nodiscard]] std::uint64_t bytes() const {
        return size[0] * size[1] * size[2] * channels * channel_bytes;
    }
    /// Of one step along its last dimension: a row, a slice or a layer.
    [[nodiscard]] std::uint64_t row_bytes() const { return bytes() / size.at(dimensions - 1); }
    /// Such as "4 channels of normalized 8-bit unsigned integers".
    [[nodiscard]] std::string describe_format() const;
    friend bool operator==(const Image&, const Image&) = default;
};

/// The name of the type if it is an image that an array can stand for, and otherwise nothing.
std::string_view image_type_in(std::string_view type_name);

/// Throws `Mismatch` unless the argument is an image that suits the parameter, which is one.
Image image_for(const detail::ArrayArgument& array, const Parameter& parameter);

} // namespace clsched::work
