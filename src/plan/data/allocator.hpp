#pragma once

#include "plan/data/command_graph.hpp"
#include "region/region_map.hpp"

namespace clsched::plan {

/// Decides which regions of Buffers have memory on one device, and which make way. Like
/// `Coherence` it keeps a planned state and a confirmed one. Allocations do not overlap.
class Allocator {
public:
    /// What must change before a batch fits.
    struct Room {
        /// These overlap the new allocations.
        nofail::vector<Allocation> displaced;
        /// These go for want of memory, the least recently used first.
        nofail::vector<Allocation> victims;
        Regions missing;
    };

    using Sizes = nofail::unordered_map<DataId, std::uint64_t>;

    Allocator(CommandGraph& commands, const Sizes& buffer_sizes)
        : commands_(commands), buffer_sizes_(buffer_sizes) {}

    /// The allocation that holds all of the region, or null.
    [[nodiscard]] const Allocation* find(const Region& region) const;
    /// Those that overlap the region.
    [[nodiscard]] nofail::vector<Allocation> within(const Region& region) const;
    /// Whether memory that no allocation holds could be taken only by evicting, or by waiting for
    /// an eviction.
    [[nodiscard]] bool is_crowded(std::uint64_t transient, std::uint64_t budget) const;
    /// Whether the batch could use the region without waiting for a new allocation.
    [[nodiscard]] bool is_at_hand(BatchId batch, const Region& region) const;

    /// Also marks the allocations that the batch keeps as used by it.
    Room room_for(const Demand& demand);
    /// The command follows the region's allocation, which then outlasts it.
    const Allocation& use(CommandId user, const Region& region);
    /// The batch takes memory besides its allocations, and so follows the evictions.
    void use_transient(BatchId batch);
    Allocation next_allocation(const Region& region) { return {AllocationId{++count_}, region}; }
    /// An allocation that exists already, and is never evicted or replaced.
    Allocation adopt(const Region& buffer);
    void plan_allocate(CommandId command, const Allocation& allocation, std::uint64_t budget);
    void plan_free(CommandId command, const Allocation& allocation);
    /// Makes the planned state the confirmed one. No command may be left.
    void restart_plan();

    void confirm_allocate(const Allocation& allocation);
    void confirm_free(const Allocation& allocation);
    /// Forgets the confirmed allocations, and returns them.
    nofail::map<AllocationId, Region> lose_all();
    [[nodiscard]] const nofail::map<AllocationId, Region>& confirmed() const { return confirmed_; }
    [[nodiscard]] std::uint64_t confirmed_bytes() const { return confirmed_bytes_; }

    void check_invariants() const;

private:
    struct Planned {
        Allocation allocation;
        CommandId made_by{};
        CommandIds users;
        /// Its key in `by_age_`.
        std::uint64_t used_at = 0;
    };

    [[nodiscard]] Regions regions_for(const Demand& demand, bool generous) const;
    [[nodiscard]] bool is_making_room() const;
    void insert(const Allocation& allocation, CommandId made_by, std::uint64_t used_at);

    CommandGraph& commands_;
    const Sizes& buffer_sizes_;
    std::uint64_t count_ = 0;

    region::RegionMap<Planned> planned_;
    nofail::map<std::uint64_t, Allocation> by_age_;
    std::uint64_t planned_bytes_ = 0;
    /// What new memory must wait for: frees, or an allocation that follows them.
    CommandIds making_room_;
    /// Batches that need memory besides their allocations.
    CommandIds transient_users_;

    nofail::map<AllocationId, Region> confirmed_;
    std::uint64_t confirmed_bytes_ = 0;
    nofail::set<AllocationId> adopted_;
};

} // namespace clsched::plan
