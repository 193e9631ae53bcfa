#include "plan/planner.hpp"

#include <algorithm>

namespace clsched::plan {

void Planner::finish(const Command& command, Seconds started, Seconds now) {
    data_.succeed(command.id);
    devices_.record_transfer(command, started, now);
}

void Planner::drop_buffer(DataId buffer) {
    placer_.forget(buffer);
    data_.drop_buffer(buffer);
}

Decisions Planner::dispatch(Seconds now) {
    recovery_.replan(now);
    if (data_.state() == DataPlanner::State::valid) {
        if (std::exchange(changes_.placing, false) && !placer_.place_jobs(now)) {
            changes_.placing = true;
            recovery_.replan(now);
        }
        placer_.start_ready(false, now);
    }
    balancer_.serve(now);
    placer_.start_ready(true, now);
    // A submission alone makes no copy worthwhile, and there may be thousands between two batches.
    if (std::exchange(changes_.loads, false) || now >= review_at_) {
        review_at_ = balancer_.speculate(now);
    }
    decisions_.commands = data_.commands().take_ready_commands();
    decisions_.freed = data_.take_freed();
    decisions_.review_at = review_at_;
    return std::exchange(decisions_, {});
}

Prospects Planner::prospects_of(DeviceId device) const {
    Prospects prospects;
    const auto may_run = [&](const Lane& lane) {
        return std::ranges::binary_search(*lane.devices, device) &&
               lane.sequence->builds[device] != Build::failed;
    };
    const auto consider = [&](const Lane& lane) {
        if (may_run(lane)) {
            (lane.sequence->builds[device] == Build::ready ? prospects.could_take
                                                           : prospects.waiting_for_build) = true;
        }
    };
    for (const auto& [set, lanes] : jobs_.work_queue().lanes()) {
        std::for_each_n(lanes.begin(), std::min(lanes.size(), tuning::lanes_considered), consider);
    }
    if (!jobs_.placing_queue().empty()) {
        consider(*jobs_.placing_queue().begin()->second->lane);
    }
    const Device& own = devices_[device];
    prospects.could_take |= !own.ready.empty();
    prospects.waiting_for_data =
        own.ready.empty() &&
        (!own.placed.empty() || !std::ranges::all_of(own.batches, &Batch::has_started));
    for (const Device& other : devices_.all()) {
        const Chunk* chunk =
            other.idle() ? nullptr : other.batches.back()->attempts.front().chunk.get();
        if (chunk != nullptr && chunk->job->stage != Job::Stage::ended &&
            may_run(*chunk->job->lane)) {
            prospects.job_running = true;
            prospects.waiting_for_build |=
                chunk->job->lane->sequence->builds[device] == Build::pending;
        }
    }
    return prospects;
}

void Planner::check_invariants() const {
    devices_.check_invariants();
    data_.check_invariants();
    jobs_.check_invariants();
    batches_.check_invariants();
}

} // namespace clsched::plan
