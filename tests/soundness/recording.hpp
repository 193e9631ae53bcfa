#pragma once

// Runs kernels as the host's C, which tells their accesses without any help from the analyser.

#include "calls.hpp"

namespace soundness {

/// The host's prelude has the same numbers. From `add` on they are atomics with unused results.
enum class Touch : std::uint8_t {
    read,
    write,
    volatile_read,
    volatile_write,
    other_atomic,
    add,
    min_signed,
    min_unsigned,
    max_signed,
    max_unsigned,
    bit_and,
    bit_or,
    bit_xor,
};

struct Event {
    [[nodiscard]] bool reads() const {
        return touch != Touch::write && touch != Touch::volatile_write;
    }
    [[nodiscard]] bool writes() const {
        return touch != Touch::read && touch != Touch::volatile_read;
    }
    [[nodiscard]] bool synchronises() const { return touch > Touch::write; }
    [[nodiscard]] std::string describe() const;

    /// Counted from the range's offset.
    Triple item{};
    /// In bytes.
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    Touch touch = Touch::read;
    /// The one that its pointer came from.
    std::size_t parameter = 0;
};

/// For each array, in the order in which they happened. An alias has none of its own.
using Recording = std::array<std::vector<Event>, array_names.size()>;

/// The arrays' contents. Each has room for any launch that is not discarded.
class Memory {
public:
    static constexpr std::size_t room = std::size_t{1} << 17U;

    explicit Memory(Dice& dice);
    /// Gives the two arrays that indices come from new contents.
    void shuffle(Dice& dice, const Call& call);
    void undo(const Recording& recording);

    [[nodiscard]] std::byte* of(std::size_t array);

private:
    std::array<std::vector<std::int32_t>, array_names.size()> now_;
    std::array<std::vector<std::int32_t>, array_names.size()> before_;
};

class HostProgram {
public:
    /// Throws if it does not compile.
    explicit HostProgram(const RandomProgram& program);
    HostProgram(const HostProgram&) = delete;
    HostProgram& operator=(const HostProgram&) = delete;
    ~HostProgram();

    /// One for each setting of the vendors' macros. None if any of them leaves its arrays, does
    /// something undefined or runs too long.
    std::vector<Recording> record(const RandomKernel& kernel, const Call& call,
                                  Memory& memory) const;

private:
    void* library_;
    unsigned settings_;
};

} // namespace soundness
