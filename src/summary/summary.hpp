#pragma once

// What the analyser says about a kernel: each access to a pointer parameter, with its address and
// its condition as expressions in the work-item's ids and the scalar arguments.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace clsched::summary {

/// It changes with the format, and with any correction to what the analyser finds.
inline constexpr int format_version = 1;

using NodeId = std::uint32_t;

/// Integers wrap at their node's `bits`, and conditions are those of one bit.
enum class Op : std::uint8_t {
    /// `value`.
    constant,
    /// Anything, or anything between its two operands. `value` is a `Cause`.
    unknown,
    /// From parameter `value`, which the kernel never writes, at the operand's byte.
    load,
    /// Parameter `value`'s elements, or an image's pixels along the operand's dimension.
    extent,
    work_dim,
    // OpenCL's functions, of the operand's dimension.
    global_id,
    local_id,
    group_id,
    global_size,
    local_size,
    num_groups,
    global_offset,

    add,
    subtract,
    multiply,
    divide_signed,
    divide_unsigned,
    remainder_signed,
    remainder_unsigned,
    shift_left,
    shift_right_signed,
    shift_right_unsigned,
    bit_and,
    bit_or,
    bit_xor,
    truncate,
    extend_signed,
    extend_unsigned,
    /// The operand if it has 24 bits, signed if `value` is, and otherwise anything.
    narrow,

    equal,
    less_signed,
    less_unsigned,
    /// A condition, and the values for true and false.
    select,
    /// Pairs of a condition and a value. It is one of the values, whose condition then holds.
    choice,

    /// A first value, and what each pass of loop `value` adds.
    induction,
    /// Between zero and the operand, which is signed if `value` is.
    shrinking,
    /// True for just the passes that loop `value` makes, provided that those can be counted.
    counted,
};

/// Why a value is unknown.
enum class Cause : std::uint8_t {
    memory,
    real,
    loop,
    call,
    operation,
    jump,
    escape,
    // Only an evaluation finds these.
    overflow,
    group,
};

struct Node {
    Op op = Op::constant;
    std::uint8_t bits = 64;
    std::int64_t value = 0;
    std::vector<NodeId> operands;
    /// Into `Kernel::places`.
    std::uint32_t place = 0;
};

/// The commutative integer atomics.
enum class Combine : std::uint8_t {
    none,
    add,
    min_signed,
    min_unsigned,
    max_signed,
    max_unsigned,
    bit_and,
    bit_or,
    bit_xor,
};

struct Access {
    std::uint32_t parameter = 0;
    bool reads = false;
    bool writes = false;
    /// It is atomic or volatile, so work-groups may communicate through it.
    bool synchronises = false;
    /// It may as well go to another parameter, or not happen at all.
    bool is_doubtful = false;
    /// Of an atomic whose result is unused.
    Combine combine = Combine::none;
    /// In bytes, or for an image in pixels.
    NodeId offset = 0;
    NodeId size = 0;
    /// It happens only if `guard` holds, and for certain if `trigger` does.
    NodeId guard = 0;
    NodeId trigger = 0;
    std::uint32_t place = 0;
};

struct Parameter {
    enum class Kind : std::uint8_t { value, global, constant, other };

    std::string name;
    Kind kind = Kind::other;
    /// As it is declared, which a cast may undo.
    bool is_const = false;
    /// Of a value, and of each of its numbers if they are all integers of one size.
    std::uint32_t size = 0;
    std::uint32_t lane_size = 0;
    /// A vector's components, and zero for a struct.
    std::uint32_t lanes = 0;
};

struct Kernel {
    std::vector<Parameter> parameters;
    std::array<std::uint64_t, 3> required_group{};
    std::vector<Node> nodes;
    /// For each loop, comparisons that held in every pass before the current one. Their sides
    /// change by the same amount in each pass.
    std::vector<std::vector<NodeId>> loops;
    std::vector<Access> accesses;
    /// Such as "blur.cl:12". The first is the kernel's own.
    std::vector<std::string> places;
    /// Where it has inline assembly, which could ask the hardware where it runs. Empty if none.
    std::string assembly;
};

/// One line of text, without its end.
std::string to_text(const Kernel& kernel);
/// Throws `std::invalid_argument` for any other text.
Kernel from_text(std::string_view text);

/// The analyser prints a line `name summary` for each kernel, and then this one.
std::string last_line();
/// Or it prints this, if the preprocessor reaches an `#error`. Its other failures only have errors.
inline constexpr std::string_view rejected_line = "rejected\n";

} // namespace clsched::summary
