#pragma once

#include "support/nofail.hpp"

#include <clsched/detail/argument.hpp>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clsched::work {

using detail::Category;
using Sizes = std::array<std::uint64_t, 3>;

/// A parameter's type, or for a pointer the type it points to, with typedefs resolved.
struct DeviceType {
    Category category = Category::record;
    /// Of one component of a vector. Equal to `size` for anything else.
    std::size_t scalar_size = 0;
    /// Zero if unknown, as for `void`.
    std::size_t size = 0;
    /// A vector's components. Three take the room of four.
    std::size_t lanes = 1;
    /// Those of a struct's numbers that are known, or else the type's own.
    std::vector<detail::Field> fields;

    [[nodiscard]] bool is_number() const {
        return category != Category::record && size == scalar_size;
    }
    /// Not by their fields, of which one device may have found out less.
    friend bool operator==(const DeviceType& a, const DeviceType& b) {
        return a.category == b.category && a.scalar_size == b.scalar_size && a.size == b.size;
    }
};

/// Nothing if `name` is not one of OpenCL C's scalar or vector types.
std::optional<DeviceType> builtin_type(std::string_view name);

enum class Space : std::uint8_t { value, global, constant, local, image, sampler, unsupported };

struct Parameter {
    std::string name;
    /// As written, with the `*` of a pointer.
    std::string type_name;
    Space space = Space::value;
    DeviceType type;
    /// An image is const if it is `read_only`.
    bool is_const = false;
    bool is_restrict = false;
    bool is_write_only = false;

    [[nodiscard]] bool is_buffer() const {
        return space == Space::global || space == Space::constant;
    }
    [[nodiscard]] std::string declaration() const;
};

struct Signature {
    std::string name;
    std::vector<Parameter> parameters;
    /// From `reqd_work_group_size`; zeros without it.
    Sizes required_group{};
    /// The largest work-group that the device which built it can run.
    std::uint64_t largest_group = 1;
    /// It stands for a C++ function, whose arguments the C++ compiler has checked.
    bool is_function = false;
    /// A variable of its program that outlives a launch and may be written. Empty if there is none.
    std::string variable;
    /// The driver defines a macro that the program tests, and that the analysis takes for
    /// undefined.
    bool defies_analysis = false;

    /// Such as "kernel 'saxpy'".
    [[nodiscard]] std::string title() const { return is_function ? name : "kernel '" + name + "'"; }

    /// Whether arguments prepared for one suit the other.
    [[nodiscard]] bool interchangeable_with(const Signature& other) const;
};

using SignaturePtr = std::shared_ptr<const Signature>;

/// It cannot fail, since transactions call it.
inline SignaturePtr function_signature(std::string name) {
    return nofail::make_shared<Signature>(Signature{std::move(name), {}, {}, UINT64_MAX, true, {}});
}

using Signatures = std::map<std::string, SignaturePtr, std::less<>>;

} // namespace clsched::work
