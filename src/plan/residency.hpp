#pragma once

#include "plan/data.hpp"
#include "plan/interval_map.hpp"
#include "support/nofail.hpp"

#include <optional>
#include <span>

namespace clsched::plan {

/// A batch that is to run on a device, or on the host.
struct Demand {
    BatchId batch{};
    DeviceId device{};
    Accesses accesses;
    /// What the device will soon need around them, if there is room for it.
    Accesses hints;
    /// Device memory that the batch needs besides.
    std::uint64_t transient = 0;
    std::uint64_t budget = 0;
    std::uint64_t largest_allocation = UINT64_MAX;
    /// When it should end.
    Seconds due = 0;
};

struct Admission {
    /// One for each access. Empty on the host.
    nofail::small_vector<Allocation, 4> windows;
    nofail::vector<Traffic> traffic;
    /// After `extend`: it is not ready, even if it was before.
    bool waits = false;
};

/// What a batch would wait for on a device.
struct Distance {
    std::uint64_t to_fetch = 0;
    std::uint64_t to_write_back = 0;
    /// When other devices should have finished with its data.
    Seconds due = 0;
    /// The batch that is due then.
    BatchId writer{};
    DeviceId writers_device = host_memory;
};

/// Tracks which bytes of each buffer are valid where, and orders batches and commands, together
/// called operations, so that each finds its data.
///
/// It keeps two pictures. The planned one assumes that all operations succeed, so work is admitted
/// long before it can run. The settled one counts only those that have. A write waits for every
/// earlier use of its bytes on any other device, so each settled copy is the input that an
/// unfinished batch would need again. After any trouble the plan is dropped, and made anew from
/// the settled picture once the operations under way have ended.
///
/// Data goes from one device to another by way of the host, so bytes without a host copy have at
/// most one other.
class Residency {
public:
    explicit Residency(std::size_t devices) : devices_(devices) {}

    /// It starts out valid on the host.
    void add(BufferId buffer, std::uint64_t bytes);
    /// No job uses it any more. It appears in `take_freed` once no command does.
    void drop(BufferId buffer);

    /// Whether anything has ever been lost.
    [[nodiscard]] bool has_losses() const { return has_losses_; }
    /// Null unless some of what is read has no copy.
    [[nodiscard]] Cause loss(const Accesses& accesses) const;
    [[nodiscard]] Distance distance(const Accesses& accesses, DeviceId device) const;
    /// Whether a batch that uses no buffer must be admitted too, so that windows make way for it.
    [[nodiscard]] bool crowds(DeviceId device, std::uint64_t transient, std::uint64_t budget) const;

    /// None of what it reads is lost.
    Admission admit(const Demand& demand);
    /// Adds to the device's newest batch, unless that would make it wait for a new command or
    /// device.
    std::optional<Admission> extend(const Demand& demand);

    /// The batch has gone to its device, which runs such batches in order.
    void start(BatchId batch);
    /// Unknown operations are ignored.
    void succeed(BatchId operation);
    void abandon(BatchId operation);
    /// The batch will make only these of its accesses. The plan must then be dropped.
    void limit_writes(BatchId batch, const Accesses& accesses);
    /// An abandoned batch may have written part of this.
    void poison(DeviceId device, const Accesses& accesses, const Cause& cause);
    /// Whether the plan has to be dropped because of it.
    bool lose(DeviceId device, const Cause& cause);

    /// Forgets the operations that have not started, and returns the batches among them.
    nofail::vector<BatchId> drop_plan();
    [[nodiscard]] bool idle() const { return operations_.empty(); }
    /// Only when idle.
    void start_anew();

    /// The batches that may start now.
    nofail::vector<BatchId> take_ready() { return std::exchange(ready_, {}); }
    /// These count as started.
    nofail::vector<Command> take_errands();
    nofail::vector<BufferId> take_freed() { return std::exchange(freed_, {}); }
    /// The batch for whose sake a command is under way.
    [[nodiscard]] std::optional<BatchId> client_of(BatchId command) const;
    [[nodiscard]] std::uint64_t allocated(DeviceId device) const;

    struct Run {
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        bool on_host = false;
        /// Set if there is no copy at all.
        Cause loss;
    };
    /// The settled picture of a buffer.
    [[nodiscard]] nofail::vector<Run> runs(BufferId buffer) const;

    BatchId next_id() { return BatchId{++count_}; }

private:
    /// Any of these may have ended, and is then not in `operations_`.
    using Ids = nofail::small_vector<BatchId, 2>;

    struct Operation {
        DeviceId device{};
        /// Not set for a batch.
        std::optional<Command> command;
        BatchId client{};
        Accesses writes;
        std::size_t waiting_for = 0;
        Ids after_start;
        Ids after_end;
        bool started = false;
        std::uint64_t transient = 0;
        Seconds due = 0;
    };

    struct Settled {
        nofail::small_vector<DeviceId, 2> copies;
        Cause loss;
    };

    struct Planned {
        struct Copy {
            DeviceId device{};
            /// The operation that makes it.
            BatchId from{};
        };

        nofail::small_vector<Copy, 2> copies;
        BatchId writer{};
        Ids readers;

        [[nodiscard]] const Copy* on(DeviceId device) const;
    };

    struct Buffer {
        explicit Buffer(std::uint64_t size);

        std::uint64_t bytes;
        IntervalMap<Settled> settled;
        IntervalMap<Planned> planned;
        bool dropped = false;
    };

    struct Holding {
        Allocation window;
        BatchId allocation{};
        Ids users;
        /// Its key in `Device::by_age`.
        std::uint64_t used_at = 0;
    };

    /// A buffer, and where a window of it begins. A device's windows do not overlap.
    using Key = std::pair<BufferId, std::uint64_t>;

    struct Device {
        nofail::map<Key, Allocation> settled;
        nofail::map<Key, Holding> planned;
        nofail::map<std::uint64_t, Key> by_age;
        std::uint64_t planned_bytes = 0;
        Ids releases;
        /// What new memory must wait for: releases, or an allocation that follows them.
        Ids making_room;
        /// Batches that need memory besides their windows.
        Ids borrowers;
        BatchId newest{};
    };

    struct Spoilage {
        DeviceId device{};
        Access bytes;
        Cause cause;
    };

    // Operations, in residency.cpp.
    void follow(BatchId operation, BatchId earlier);
    void note(Ids& ids, BatchId operation) const;
    void release_if_free(BatchId operation);
    void wake(const Ids& followers);
    BatchId add_errand(Command::Kind kind, DeviceId device, const Allocation& window,
                       const Access& bytes);
    void settle(const Operation& operation);
    void forget_copy(DeviceId device, const Access& bytes, const Cause& cause);
    void free_if_unused(BufferId buffer);

    // Data, in residency_data.cpp.
    void add_accesses(const Demand& demand, Admission& admission);
    void gather(const Access& access, DeviceId device);
    void write_back(const Access& access, std::optional<DeviceId> only_from);
    void transfer(Command::Kind kind, DeviceId device, const Access& bytes);
    void count(DeviceId device, std::uint64_t up, std::uint64_t down);

    // Windows, in residency_windows.cpp.
    [[nodiscard]] const Holding* holding_for(DeviceId device, const Access& access) const;
    Holding& use(DeviceId device, const Access& access, BatchId operation);
    [[nodiscard]] Accesses windows_for(const Demand& demand, bool generous) const;
    [[nodiscard]] bool is_making_room(const Device& device) const;
    void make_room(const Demand& demand);
    void evict(DeviceId device, Key key);
    void allocate(const Demand& demand, const Access& bytes);
    void evict_all(BufferId buffer);

    PerDevice<Device> devices_;
    nofail::unordered_map<BufferId, Buffer> buffers_;
    nofail::unordered_map<BatchId, Operation> operations_;
    std::uint64_t count_ = 0;
    nofail::vector<BatchId> ready_;
    nofail::vector<BatchId> ready_errands_;
    nofail::vector<BufferId> freed_;
    nofail::vector<Spoilage> spoilages_;
    bool planning_ = true;
    bool has_losses_ = false;
    /// Of the admission under way.
    BatchId client_{};
    bool evicting_ = false;
    nofail::vector<Traffic> traffic_;
};

} // namespace clsched::plan
