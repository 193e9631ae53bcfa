#pragma once

#include "plan/data/allocator.hpp"
#include "plan/data/coherence.hpp"
#include "plan/data/command_graph.hpp"

#include <optional>

namespace clsched::plan {

struct Admission {
    /// One for each footprint. Empty on the host.
    nofail::small_vector<Allocation, 4> allocations;
    nofail::vector<Traffic> traffic;
    /// After `extend`: the batch is not ready, even if it was before.
    bool waits = false;
};

/// Turns a batch's demand into the commands that bring it its memory and its data. These commands
/// are the plan. After any failure the plan is dropped, and made anew from the confirmed state once
/// the commands under way have ended.
class DataPlanner {
public:
    enum class State : std::uint8_t {
        valid,
        /// Something that the plan counts on will not happen.
        invalid,
        /// The plan has been dropped, and what had started is running out.
        draining,
    };

    explicit DataPlanner(std::size_t devices);
    DataPlanner(const DataPlanner&) = delete;
    DataPlanner& operator=(const DataPlanner&) = delete;
    ~DataPlanner() = default;

    [[nodiscard]] CommandGraph& commands() { return commands_; }
    [[nodiscard]] const Coherence& coherence() const { return coherence_; }
    [[nodiscard]] const Allocator& allocator(DeviceId device) const { return allocators_[device]; }

    void add_buffer(DataId buffer, std::uint64_t bytes);
    /// Makes memory that the device has already the home of a Buffer that has just been added.
    Allocation adopt(DeviceId device, DataId buffer);
    /// False once that allocation has been lost with its device.
    [[nodiscard]] bool has_home(DeviceId device, AllocationId home) const {
        return allocators_[device].confirmed().contains(home);
    }
    /// As in `Coherence`.
    void reclaim(DeviceId device, const Region& region) { coherence_.reclaim(device, region); }
    /// No job uses the Buffer any more. It appears in `take_freed` once no command does.
    void drop_buffer(DataId buffer) { newly_dropped_.push_back(buffer); }
    /// Plans to free the dropped Buffers' memory. No unstarted batch may name them.
    void free_dropped();
    nofail::vector<DataId> take_freed() { return std::exchange(freed_, {}); }

    /// Null unless some of what the footprints need has no copy.
    [[nodiscard]] LossPtr loss_of(const Footprints& footprints) const;
    /// The plan is not draining, and none of the demand's input is lost.
    Admission admit(const Demand& demand);
    /// Adds to the device's newest batch, unless that would make it wait for a new command or
    /// device.
    std::optional<Admission> extend(const Demand& demand);

    /// An unknown command is ignored.
    void succeed(CommandId id);
    /// The batch will write only these of its footprints, which invalidates the plan.
    void limit_writes(BatchId batch, const Footprints& footprints);
    /// An abandoned batch may have written part of these.
    void poison(DeviceId device, const Footprints& footprints, const LossPtr& loss);
    void lose(DeviceId device, const LossPtr& loss);

    [[nodiscard]] State state() const { return state_; }
    /// Counts the plans, from 1.
    [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
    void invalidate() { state_ = State::invalid; }
    /// Returns the batches that will now never start.
    nofail::vector<BatchId> drop_plan();
    /// Only while draining, once no command is left.
    void restart_plan();

    void check_invariants() const;

private:
    struct Poison {
        DeviceId device{};
        Region region;
        LossPtr loss;
    };

    /// What one admission's commands have in common.
    struct Cause {
        BatchId client{};
        bool for_room = false;
        bool for_host = false;
        nofail::vector<Traffic> traffic;
    };

    CommandId add(Command::Kind kind, DeviceId device, const Allocation& allocation,
                  const region::Rect& rect, const Cause& cause);
    void make_room(const Demand& demand, Cause& cause);
    void evict(DeviceId device, const Allocation& allocation, Cause& cause);
    void download(const Regions& regions, std::optional<DeviceId> only_from, Cause& cause);
    void transfer(Command::Kind kind, DeviceId device, const Regions& regions, Cause& cause);
    Admission add_footprints(const Demand& demand);
    void free_if_unused(DataId buffer);

    CommandGraph commands_;
    Coherence coherence_{commands_};
    Allocator::Sizes buffer_sizes_;
    PerDevice<Allocator> allocators_;
    /// The batch that each device was last given.
    PerDevice<BatchId> newest_;
    State state_ = State::valid;
    std::uint64_t epoch_ = 1;

    /// For each Buffer, the allocations that have been planned and not yet been seen freed.
    nofail::unordered_map<DataId, std::size_t> allocation_counts_;
    nofail::vector<DataId> newly_dropped_;
    nofail::set<DataId> dropped_;
    nofail::vector<DataId> freed_;
    nofail::vector<Poison> poisons_;
};

} // namespace clsched::plan
