#include "plan/data/data_planner.hpp"

#include <algorithm>
#include <ranges>

namespace clsched::plan {

DataPlanner::DataPlanner(std::size_t devices) : newest_(devices) {
    allocators_.reserve(devices);
    while (allocators_.size() < devices) {
        allocators_.emplace_back(commands_, buffer_sizes_);
    }
}

void DataPlanner::add_buffer(DataId buffer, std::uint64_t bytes) {
    CLSCHED_ASSERT(buffer != region::user_memory && !buffer_sizes_.contains(buffer));
    buffer_sizes_.emplace(buffer, bytes);
    coherence_.add({buffer, 0, bytes});
}

Allocation DataPlanner::adopt(DeviceId device, DataId buffer) {
    const Allocation allocation = allocators_[device].adopt({buffer, 0, buffer_sizes_.at(buffer)});
    ++allocation_counts_[buffer];
    coherence_.reclaim(device, allocation.region);
    return allocation;
}

void DataPlanner::free_dropped() {
    if (state_ != State::valid) {
        return;
    }
    for (const DataId buffer : std::exchange(newly_dropped_, {})) {
        dropped_.insert(buffer);
        Cause cause;
        for (std::size_t i = 0; i < allocators_.size(); ++i) {
            for (const Allocation& allocation :
                 allocators_[DeviceId{i}].within(region::all_of(buffer))) {
                evict(DeviceId{i}, allocation, cause);
            }
        }
        free_if_unused(buffer);
    }
}

void DataPlanner::free_if_unused(DataId buffer) {
    if (state_ == State::valid && dropped_.contains(buffer) && allocation_counts_[buffer] == 0) {
        dropped_.erase(buffer);
        allocation_counts_.erase(buffer);
        buffer_sizes_.erase(buffer);
        coherence_.remove(buffer);
        freed_.push_back(buffer);
    }
}

LossPtr DataPlanner::loss_of(const Footprints& footprints) const {
    for (const Footprint& footprint : footprints) {
        for (const Region& input : footprint.inputs()) {
            if (LossPtr loss = coherence_.loss_of(input)) {
                return loss;
            }
        }
    }
    return nullptr;
}

Admission DataPlanner::admit(const Demand& demand) {
    CLSCHED_ASSERT(state_ != State::draining && !loss_of(demand.footprints));
    commands_.add_batch(demand.batch, demand.device);
    Cause cause{demand.batch, false, demand.device == host_memory, {}};
    if (demand.device != host_memory) {
        make_room(demand, cause);
        newest_[demand.device] = demand.batch;
    }
    for (const Footprint& footprint : demand.footprints) {
        const Regions missing = coherence_.missing_on(demand.device, footprint.inputs());
        if (missing.empty()) {
            continue;
        }
        download(missing, std::nullopt, cause);
        if (demand.device != host_memory) {
            transfer(Command::Kind::upload, demand.device, missing, cause);
        }
    }
    Admission admission = add_footprints(demand);
    admission.traffic = std::move(cause.traffic);
    commands_.seal(demand.batch);
    return admission;
}

std::optional<Admission> DataPlanner::extend(const Demand& demand) {
    const Allocator& allocator = allocators_[demand.device];
    const CommandGraph::Node* batch = commands_.find(demand.batch);
    const auto is_at_hand = [&](const Footprint& footprint) {
        return footprint.bounds().empty() ||
               (allocator.is_at_hand(demand.batch, footprint.bounds()) &&
                coherence_.is_at_hand(demand.batch, demand.device, footprint));
    };
    if (newest_[demand.device] != demand.batch || batch == nullptr ||
        batch->stage == CommandGraph::Node::Stage::started ||
        (demand.transient > 0 &&
         allocator.is_crowded(batch->transient + demand.transient, demand.budget)) ||
        !std::ranges::all_of(demand.footprints, is_at_hand)) {
        return std::nullopt;
    }
    Admission admission = add_footprints(demand);
    admission.waits = batch->waiting_for > 0;
    return admission;
}

/// All of the demand's input has a planned copy on its device.
Admission DataPlanner::add_footprints(const Demand& demand) {
    Admission admission;
    CommandGraph::Node& batch = *commands_.find(demand.batch);
    batch.due = demand.due;
    batch.transient += demand.transient;
    const bool on_device = demand.device != host_memory;
    for (const Footprint& footprint : demand.footprints) {
        if (on_device) {
            admission.allocations.push_back(
                footprint.bounds().empty()
                    ? Allocation{}
                    : allocators_[demand.device].use(demand.batch, footprint.bounds()));
        }
        for (const Region& input : footprint.inputs()) {
            coherence_.plan_read(demand.batch, demand.device, input);
        }
    }
    for (const Footprint& footprint : demand.footprints) {
        for (const Region& output : footprint.outputs()) {
            coherence_.plan_write(demand.batch, demand.device, output);
            // The steps of a loop write the same few regions in turn.
            const auto recent = batch.writes | std::views::reverse | std::views::take(4);
            if (std::ranges::find(recent, output) == recent.end()) {
                batch.writes.push_back(output);
            }
        }
    }
    if (on_device && demand.transient > 0) {
        allocators_[demand.device].use_transient(demand.batch);
    }
    return admission;
}

CommandId DataPlanner::add(Command::Kind kind, DeviceId device, const Allocation& allocation,
                           const region::Rect& rect, const Cause& cause) {
    Command command{{}, kind,      device,    allocation, rect.first, cause.for_room,
                    {}, rect.rows, rect.pitch};
    // Behind any earlier batch it would also wait for those that came after that one.
    if (kind == Command::Kind::download && cause.for_host && rect.size() <= tuning::quick_copy &&
        coherence_.is_written_by(newest_[device], rect.hull())) {
        command.writer = newest_[device];
    }
    return commands_.add(command, cause.client);
}

void DataPlanner::make_room(const Demand& demand, Cause& cause) {
    Allocator& allocator = allocators_[demand.device];
    const Allocator::Room room = allocator.room_for(demand);
    for (const Allocation& allocation : room.displaced) {
        evict(demand.device, allocation, cause);
    }
    cause.for_room = !room.victims.empty();
    for (const Allocation& allocation : room.victims) {
        evict(demand.device, allocation, cause);
    }
    for (const Region& region : room.missing) {
        const Allocation allocation = allocator.next_allocation(region);
        const CommandId id =
            add(Command::Kind::allocate, demand.device, allocation, {region}, cause);
        allocator.plan_allocate(id, allocation, demand.budget);
        ++allocation_counts_[region.data];
        commands_.seal(id);
    }
}

void DataPlanner::evict(DeviceId device, const Allocation& allocation, Cause& cause) {
    if (!dropped_.contains(allocation.region.data)) {
        download({allocation.region}, device, cause);
    }
    const CommandId id = add(Command::Kind::free, device, allocation, {allocation.region}, cause);
    allocators_[device].plan_free(id, allocation);
    coherence_.plan_discard(id, device, allocation.region);
    commands_.seal(id);
}

/// Gives the host a copy of what it lacks of the regions, which are in order.
void DataPlanner::download(const Regions& regions, std::optional<DeviceId> only_from,
                           Cause& cause) {
    nofail::map<std::pair<DeviceId, AllocationId>, Regions> sources;
    for (const Region& region : regions) {
        for (const auto& [device, part] : coherence_.sole_copies(region)) {
            if (only_from.value_or(device) == device) {
                for (const Allocation& allocation : allocators_[device].within(part)) {
                    sources[{device, allocation.id}].push_back(part & allocation.region);
                }
            }
        }
    }
    for (const auto& [source, parts] : sources) {
        transfer(Command::Kind::download, source.first, parts, cause);
    }
}

/// The regions are in order, and in one allocation.
void DataPlanner::transfer(Command::Kind kind, DeviceId device, const Regions& regions,
                           Cause& cause) {
    const bool up = kind == Command::Kind::upload;
    Allocator& allocator = allocators_[device];
    std::uint64_t bytes = 0;
    for (const region::Rect& rect : region::to_rects(regions)) {
        CLSCHED_ASSERT(allocator.find(rect.hull()) != nullptr);
        const CommandId id = add(kind, device, *allocator.find(rect.hull()), rect, cause);
        allocator.use(id, rect.hull());
        for (const Region& row : rect) {
            coherence_.plan_copy(id, up ? host_memory : device, up ? device : host_memory, row);
        }
        commands_.seal(id);
        bytes += rect.size();
    }

    auto traffic = std::ranges::find(cause.traffic, device, &Traffic::device);
    traffic = traffic == cause.traffic.end() ? cause.traffic.insert(traffic, {device}) : traffic;
    (up ? traffic->up : traffic->down) += bytes;
}

void DataPlanner::succeed(CommandId id) {
    const std::optional<CommandGraph::Node> node = commands_.succeed(id);
    if (!node) {
        return;
    }
    for (const Region& region : node->writes) {
        coherence_.confirm_write(node->device, region);
    }
    if (!node->command) {
        return;
    }
    const Command& command = *node->command;
    switch (command.kind) {
    case Command::Kind::allocate:
        allocators_[command.device].confirm_allocate(command.allocation);
        break;
    case Command::Kind::upload:
    case Command::Kind::download:
        for (const Region& row : command.rect()) {
            coherence_.confirm_copy(
                command.kind == Command::Kind::upload ? command.device : host_memory, row);
        }
        break;
    case Command::Kind::free:
        allocators_[command.device].confirm_free(command.allocation);
        coherence_.confirm_discard(command.device, command.region, nullptr);
        --allocation_counts_[command.region.data];
        free_if_unused(command.region.data);
        break;
    }
}

void DataPlanner::limit_writes(BatchId batch, const Footprints& footprints) {
    if (CommandGraph::Node* node = commands_.find(batch)) {
        node->writes.clear();
        for (const Footprint& footprint : footprints) {
            for (const Region& output : footprint.outputs()) {
                node->writes.push_back(output);
            }
        }
    }
    invalidate();
}

/// The poison waits for the next plan, since an earlier batch may yet confirm the same bytes.
void DataPlanner::poison(DeviceId device, const Footprints& footprints, const LossPtr& loss) {
    for (const Footprint& footprint : footprints) {
        for (const Region& output : footprint.outputs()) {
            poisons_.push_back({device, output, loss});
        }
    }
}

void DataPlanner::lose(DeviceId device, const LossPtr& loss) {
    const bool had_commands = commands_.abandon_all_on(device);
    const nofail::map<AllocationId, Region> allocations = allocators_[device].lose_all();
    for (const auto& [id, region] : allocations) {
        coherence_.confirm_discard(device, region, loss);
    }
    if (had_commands || !allocations.empty()) {
        invalidate();
    }
}

nofail::vector<BatchId> DataPlanner::drop_plan() {
    state_ = State::draining;
    return commands_.drop_unstarted();
}

void DataPlanner::restart_plan() {
    CLSCHED_ASSERT(state_ == State::draining);
    state_ = State::valid;
    ++epoch_;
    for (const Poison& poison : std::exchange(poisons_, {})) {
        if (buffer_sizes_.contains(poison.region.data)) {
            coherence_.confirm_discard(poison.device, poison.region, poison.loss);
        }
    }
    coherence_.restart_plan();
    allocation_counts_.clear();
    for (Allocator& allocator : allocators_) {
        allocator.restart_plan();
        for (const auto& [id, region] : allocator.confirmed()) {
            ++allocation_counts_[region.data];
        }
    }
    // The frees that were planned for these have been dropped too.
    newly_dropped_.insert(newly_dropped_.end(), dropped_.begin(), dropped_.end());
    free_dropped();
}

void DataPlanner::check_invariants() const {
    coherence_.check_invariants();
    if (state_ != State::invalid) {
        commands_.check_invariants();
    }
    PerDevice<region::RegionMap<bool>> allocated(allocators_.size());
    for (std::size_t i = 0; i < allocators_.size(); ++i) {
        allocators_[DeviceId{i}].check_invariants();
        for (const auto& [id, region] : allocators_[DeviceId{i}].confirmed()) {
            allocated[DeviceId{i}].assign(region, true);
            allocated[DeviceId{i}].coalesce(region);
        }
    }
    coherence_.for_each_copy([&](DeviceId device, const Region& region) {
        support::ensure(buffer_sizes_.contains(region.data), "only a live Buffer has copies");
        support::ensure(device == host_memory || allocated[device].find(region) != nullptr,
                        "a confirmed copy on a device lies in its confirmed allocations");
    });
}

} // namespace clsched::plan
