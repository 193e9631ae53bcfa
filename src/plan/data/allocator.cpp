#include "plan/data/allocator.hpp"

#include "support/tuning.hpp"

#include <algorithm>
#include <numeric>

namespace clsched::plan {
namespace {

void join_overlapping(Regions& regions) {
    std::ranges::sort(regions, {},
                      [](const Region& region) { return std::pair(region.data, region.begin); });
    Regions joined;
    for (const Region& region : regions) {
        if (!joined.empty() && joined.back().overlaps(region)) {
            joined.back().end = std::max(joined.back().end, region.end);
        } else {
            joined.push_back(region);
        }
    }
    regions = std::move(joined);
}

std::uint64_t total_size(const Regions& regions) {
    return std::transform_reduce(regions.begin(), regions.end(), std::uint64_t{0}, std::plus{},
                                 [](const Region& region) { return region.size(); });
}

} // namespace

const Allocation* Allocator::find(const Region& region) const {
    const Planned* planned = planned_.find(region);
    return planned == nullptr ? nullptr : &planned->allocation;
}

nofail::vector<Allocation> Allocator::within(const Region& region) const {
    nofail::vector<Allocation> found;
    planned_.read(region, [&](const Region&, const Planned& planned) {
        found.push_back(planned.allocation);
    });
    return found;
}

bool Allocator::is_crowded(std::uint64_t transient, std::uint64_t budget) const {
    return (planned_bytes_ > 0 && planned_bytes_ + transient > budget) ||
           (transient > 0 && is_making_room());
}

bool Allocator::is_making_room() const {
    return std::ranges::any_of(making_room_,
                               [&](CommandId id) { return commands_.find(id) != nullptr; });
}

bool Allocator::is_at_hand(BatchId batch, const Region& region) const {
    const Planned* planned = planned_.find(region);
    return planned != nullptr && commands_.is_free_to_follow(batch, planned->made_by);
}

const Allocation& Allocator::use(CommandId user, const Region& region) {
    CLSCHED_ASSERT(find(region) != nullptr);
    Planned& planned = *planned_.find(region);
    if (planned.users.empty() || planned.users.back() != user) {
        commands_.follow(user, planned.made_by);
        commands_.remember(planned.users, user);
        auto age = by_age_.extract(planned.used_at);
        age.key() = planned.used_at = ++count_;
        by_age_.insert(by_age_.end(), std::move(age));
    }
    return planned.allocation;
}

void Allocator::use_transient(BatchId batch) {
    for (const CommandId earlier : making_room_) {
        commands_.follow(batch, earlier);
    }
    commands_.remember(transient_users_, batch);
}

/// The regions that the batch's allocations should hold. Generous ones keep what is there, and
/// spare later batches a move to another allocation, which takes the data through the host.
Regions Allocator::regions_for(const Demand& demand, bool generous) const {
    Regions regions;
    std::uint64_t in_use = planned_bytes_;
    for (const Footprint& footprint : demand.footprints) {
        const Region needed = footprint.bounds();
        if (needed.empty()) {
            continue;
        }
        const std::uint64_t bytes = buffer_sizes_.at(needed.data);
        Region region = needed;
        if (const Allocation* present = find(needed);
            present != nullptr && (generous || adopted_.contains(present->id))) {
            region = present->region;
        } else if (generous && bytes <= demand.largest_allocation &&
                   in_use + bytes <= demand.budget / tuning::budget_over_whole_buffers) {
            region = {needed.data, 0, bytes};
            in_use += bytes;
        } else if (generous) {
            for (const Region& hint : demand.hints) {
                if (hint.overlaps(needed)) {
                    region.begin = std::min(region.begin, hint.begin);
                    region.end = std::max(region.end, hint.end);
                }
            }
        }
        region.begin -= region.begin % array_alignment;
        region.end = std::min(bytes, region.end + (-region.end % array_alignment));
        regions.push_back(region);
    }
    join_overlapping(regions);
    return regions;
}

Allocator::Room Allocator::room_for(const Demand& demand) {
    Regions wanted = regions_for(demand, true);
    if (total_size(wanted) + demand.transient > demand.budget ||
        std::ranges::any_of(wanted, [&](const Region& region) {
            return region.size() > demand.largest_allocation;
        })) {
        wanted = regions_for(demand, false);
    }
    Room room;
    const std::uint64_t last_unwanted = count_;
    nofail::set<AllocationId> displaced;
    std::uint64_t staying = planned_bytes_;
    for (const Region& region : wanted) {
        if (const Allocation* present = find(region);
            present != nullptr && present->region == region) {
            use(demand.batch, region);
            continue;
        }
        room.missing.push_back(region);
        for (const Allocation& other : within(region)) {
            if (displaced.insert(other.id).second) {
                room.displaced.push_back(other);
                staying -= other.region.size();
            }
        }
    }
    if (room.missing.empty() && !is_crowded(demand.transient, demand.budget)) {
        return room;
    }
    // The spare is room for a pipeline of such batches, and for what the driver needs itself.
    const std::uint64_t spare =
        std::max({demand.transient, std::min(3 * demand.transient, demand.budget / 4),
                  demand.budget / tuning::budget_over_drivers_share});
    const std::uint64_t adding = total_size(room.missing) + spare;
    for (auto oldest = by_age_.begin(); staying + adding > demand.budget &&
                                        oldest != by_age_.end() && oldest->first <= last_unwanted;
         ++oldest) {
        if (!displaced.contains(oldest->second.id) && !adopted_.contains(oldest->second.id)) {
            room.victims.push_back(oldest->second);
            staying -= oldest->second.region.size();
        }
    }
    return room;
}

void Allocator::insert(const Allocation& allocation, CommandId made_by, std::uint64_t used_at) {
    CLSCHED_ASSERT(within(allocation.region).empty());
    planned_.assign(allocation.region, {allocation, made_by, {}, used_at});
    by_age_.emplace(used_at, allocation);
    planned_bytes_ += allocation.region.size();
}

Allocation Allocator::adopt(const Region& buffer) {
    const Allocation allocation = next_allocation(buffer);
    insert(allocation, {}, ++count_);
    confirm_allocate(allocation);
    adopted_.insert(allocation.id);
    return allocation;
}

void Allocator::plan_allocate(CommandId command, const Allocation& allocation,
                              std::uint64_t budget) {
    insert(allocation, command, ++count_);
    if (is_making_room()) {
        // It stands in for these from now on, or a long queue of evictions would cost its square.
        for (const CommandId earlier : std::exchange(making_room_, {command})) {
            commands_.follow(command, earlier);
        }
    }
    for (const BatchId user : transient_users_) {
        const CommandGraph::Node* batch = commands_.find(user);
        if (batch != nullptr && planned_bytes_ + batch->transient > budget) {
            commands_.follow(command, user);
        }
    }
}

void Allocator::plan_free(CommandId command, const Allocation& allocation) {
    CLSCHED_ASSERT(find(allocation.region) != nullptr);
    const Planned& planned = *planned_.find(allocation.region);
    commands_.follow(command, planned.made_by);
    for (const CommandId user : planned.users) {
        commands_.follow(command, user);
    }
    commands_.remember(making_room_, command);
    planned_bytes_ -= allocation.region.size();
    by_age_.erase(planned.used_at);
    planned_.prune(allocation.region);
}

void Allocator::restart_plan() {
    const region::RegionMap<Planned> old = std::exchange(planned_, {});
    by_age_.clear();
    planned_bytes_ = 0;
    making_room_.clear();
    transient_users_.clear();
    for (const auto& [id, region] : confirmed_) {
        const Planned* kept = old.find(region);
        insert({id, region}, {},
               kept != nullptr && kept->allocation.id == id ? kept->used_at : ++count_);
    }
}

void Allocator::confirm_allocate(const Allocation& allocation) {
    confirmed_.emplace(allocation.id, allocation.region);
    confirmed_bytes_ += allocation.region.size();
}

void Allocator::confirm_free(const Allocation& allocation) {
    CLSCHED_ASSERT(confirmed_.contains(allocation.id));
    confirmed_.erase(allocation.id);
    adopted_.erase(allocation.id);
    confirmed_bytes_ -= allocation.region.size();
}

nofail::map<AllocationId, Region> Allocator::lose_all() {
    confirmed_bytes_ = 0;
    adopted_.clear();
    return std::exchange(confirmed_, {});
}

void Allocator::check_invariants() const {
    std::uint64_t bytes = 0;
    planned_.read_all([&](const Region& region, const Planned& planned) {
        support::ensure(region == planned.allocation.region, "allocations do not overlap");
        support::ensure(by_age_.contains(planned.used_at), "every allocation can be evicted");
        bytes += region.size();
    });
    support::ensure(bytes == planned_bytes_ && by_age_.size() == planned_.size(),
                    "a device's planned bytes are those of its allocations");
}

} // namespace clsched::plan
