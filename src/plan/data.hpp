#pragma once

// How the planner speaks of data that stays on the devices.

#include "plan/ids.hpp"
#include "support/nofail.hpp"

#include <cstdint>
#include <memory>
#include <string>

namespace clsched::plan {

enum class BufferId : std::uint64_t {};
enum class AllocationId : std::uint64_t {};

/// A kernel may assume this much of an array's address, so a window or a moved pointer keeps it.
inline constexpr std::uint64_t array_alignment = 128;

/// Where all host threads find their data.
inline constexpr DeviceId host_memory{SIZE_MAX};

/// Why some data is gone.
using Cause = std::shared_ptr<const std::string>;

/// Bytes [begin, end) of a buffer, which may be none.
struct Access {
    BufferId buffer{};
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    bool reads = false;
    bool writes = false;

    [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

using Accesses = nofail::small_vector<Access, 4>;

/// What any piece of one job touches.
class DataMap {
public:
    /// Appends one access for each of the job's arrays that is in a buffer.
    virtual void add_accesses(std::uint64_t first_unit, std::uint64_t end_unit,
                              Accesses& accesses) const = 0;

protected:
    ~DataMap() = default;
};

/// An allocation on one device that has room for bytes [begin, end) of a buffer.
struct Allocation {
    AllocationId id{};
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

/// A device's part in keeping buffers, other than running batches.
struct Command {
    enum class Kind : std::uint8_t { allocate, upload, download, free };

    /// From the same series as batches.
    BatchId id{};
    Kind kind = Kind::allocate;
    DeviceId device{};
    Allocation window;
    /// What moves.
    Access bytes;
    /// It serves a batch for which something had to be evicted.
    bool for_room = false;
};

/// What is moved to or from one device for a batch's sake.
struct Traffic {
    DeviceId device{};
    std::uint64_t up = 0;
    std::uint64_t down = 0;
};

} // namespace clsched::plan
