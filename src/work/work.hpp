#pragma once

// A job's task after it has been checked against its kernels: all that a device needs to run any
// part of it, and nothing that belongs to the application but addresses.

#include "plan/specs.hpp"
#include "support/bytes.hpp"
#include "support/gate.hpp"
#include "work/signature.hpp"

#include <boost/container/small_vector.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace clsched::device {
class PinnedBlock;
} // namespace clsched::device

namespace clsched::work {

enum class ProgramId : std::uint64_t {};

/// Arrays up to this size travel packed together, since a transfer costs more than copying them.
inline constexpr std::uint64_t small_array = 64 * kib;

/// [begin, end), of bytes or of indices.
struct Interval {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    [[nodiscard]] std::uint64_t size() const { return end - begin; }
    friend bool operator==(const Interval&, const Interval&) = default;
};

/// The map from indices of the range's last dimension to an array's bytes.
struct Slicing {
    /// Each `block` indices own `block_bytes`. Zero means that every chunk has the whole array.
    std::uint64_t block = 0;
    std::uint64_t block_bytes = 0;
    std::uint64_t halo_bytes = 0;

    friend bool operator==(const Slicing&, const Slicing&) = default;
};

/// A place in a task.
struct ArgumentIndex {
    std::size_t step = 0;
    std::size_t argument = 0;
};

/// One device array, however many arguments name it.
struct Array {
    /// Null for scratch.
    std::byte* host = nullptr;
    std::uint64_t bytes = 0;
    detail::Element element;
    Slicing slicing;
    bool upload = false;
    bool download = false;
    /// Each chunk starts from `identity`, and its result is combined rather than copied.
    bool reduction = false;
    /// A `constant` pointer sees its buffer's whole size, so it cannot share one.
    bool constant = false;
    /// The device computes on `host` itself.
    bool borrowed = false;
    std::vector<std::byte> identity;
    /// The pinned memory that `host` lies in, kept alive for as long as a driver may use it.
    std::shared_ptr<const device::PinnedBlock> pinned;
    ArgumentIndex first_use;

    [[nodiscard]] Interval slice(Interval indices) const;
    /// The same for every chunk, so that one upload serves a device for the whole job.
    [[nodiscard]] bool replicated() const { return slicing.block == 0 && upload && !download; }
    /// Its download overwrites what a second attempt would need.
    [[nodiscard]] bool in_place() const { return upload && download && !reduction; }
};

struct Binding {
    enum class Kind : std::uint8_t { value, array, local };

    Kind kind = Kind::value;
    /// Into `Work::values` or `Work::arrays`.
    std::size_t index = 0;
    std::size_t size = 0;
};

struct Step {
    ProgramId program{};
    SignaturePtr signature;
    boost::container::small_vector<Binding, 4> bindings;
    /// Zeros leave the choice to the driver.
    Sizes group{};
};

struct Work {
    unsigned dimensions = 1;
    /// As launched, padding included.
    Sizes size{1, 1, 1};
    /// As the user gave it.
    Sizes unpadded{1, 1, 1};
    /// The indices of the last dimension to run, and the multiples at which they may be cut.
    Interval indices;
    std::uint64_t grain = 1;

    boost::container::small_vector<Step, 1> steps;
    boost::container::small_vector<Array, 2> arrays;
    std::string values;

    [[nodiscard]] unsigned last() const { return dimensions - 1; }
    [[nodiscard]] Interval indices_of(const plan::Piece& piece) const;
    /// How many of the user's work-items `part` holds.
    [[nodiscard]] std::uint64_t items_in(Interval part) const;
    [[nodiscard]] plan::Shape shape() const;
    /// Such as "kernel 'saxpy', argument 2 (global const float* x)".
    [[nodiscard]] std::string describe(ArgumentIndex where) const;
};

/// Work that is under way. Its gate closes when the job ends and the memory is the user's again.
struct Loan {
    explicit Loan(Work borrowed) : work(std::move(borrowed)) {}

    const Work work;
    support::Gate gate;
    /// How often a driver has had no memory for its smallest piece.
    std::atomic<unsigned> shortages = 0;
};

} // namespace clsched::work
