#pragma once

// Random kernels, as text that is both OpenCL C and, after another prelude, the host's C.

#include "dice.hpp"

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace soundness {

using Triple = std::array<std::int64_t, 3>;

/// Every kernel takes these arrays, and then `Scalars`.
inline constexpr std::array<std::string_view, 6> array_names{"a", "b", "c", "s", "data", "rows"};
inline constexpr std::size_t data_array = 4;
inline constexpr std::size_t rows_array = 5;

struct RandomKernel {
    std::string name;
    /// Its name is `NAME` here.
    std::string text;
    unsigned dimensions = 1;
    std::array<std::size_t, array_names.size()> element_sizes{4, 4, 4, 8, 4, 4};
    /// Zeros if it has none.
    Triple required_group{};
    bool depends_on_vendor = false;
};

/// Something that drivers differ in.
struct VendorCondition {
    std::string_view macro;
    std::string_view test;
    /// The macro's definitions for which the test fails and holds. Empty for none.
    std::array<std::string_view, 2> values;
};

struct RandomProgram {
    RandomProgram(Dice& dice, std::size_t count);

    [[nodiscard]] std::string as_opencl() const;

    std::vector<VendorCondition> conditions;
    std::vector<RandomKernel> kernels;
};

/// The types, tables and functions that the kernels share.
std::string_view shared_text();

} // namespace soundness
