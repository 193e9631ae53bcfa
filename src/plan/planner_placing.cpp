// Jobs over buffers are placed: cut into batches for chosen devices, ahead of their time. Any other
// job waits in a lane until a device comes for it.

#include "plan/cost/sizing.hpp"
#include "plan/planner.hpp"
#include "support/bytes.hpp"

#include <algorithm>
#include <cmath>

namespace clsched::plan {
namespace {

/// How far past jobs that must wait the search for one that need not goes.
constexpr std::size_t most_skipped = 16;
/// How often a split job runs from its lane, to measure devices, before it is placed regardless.
constexpr unsigned most_trial_runs = 3;
constexpr Seconds longest_merged_time = 2e-3;
constexpr double most_cuts_for_time = 32;

} // namespace

bool Planner::would_place(const JobSpec& spec) {
    if (!spec.shape.bound_to_data || devices_[spec.devices->front()].spec.is_host) {
        return false;
    }
    const Lane& lane = lane_for(spec);
    if (spec.shape.units <= 1 || spec.devices->size() == 1) {
        return true;
    }
    if (partition_of(spec, lane, devices_, affinities_)) {
        return !neglected_by_partition(spec, lane, devices_);
    }
    const auto candidates = candidates_for(lane, devices_);
    const auto is_trusted = [&](DeviceId id) { return lane.profile->devices[id].speed.trusted(); };
    return lane.profile->trial_runs >= most_trial_runs ||
           (!candidates.empty() && std::ranges::all_of(candidates, is_trusted));
}

/// A lane measures the devices whose speeds it does not trust.
void Planner::start_trial_run(const JobSpec& spec, Lane& lane) {
    const std::shared_ptr<Partition> partition = partition_of(spec, lane, devices_, affinities_);
    if (const auto id = partition ? neglected_by_partition(spec, lane, devices_) : std::nullopt) {
        partition->retired = true;
        lane.profile->devices[*id].speed.forget_history(false);
        lane.profile->trial_runs = 0;
    }
    ++lane.profile->trial_runs;
}

void Planner::place_jobs(Seconds now) {
    if (!std::exchange(may_place_more_, false)) {
        return;
    }
    std::size_t skipped = 0;
    for (auto next = placing_.begin(); next != placing_.end() && skipped < most_skipped;) {
        const std::shared_ptr<Job> job = (next++)->second;
        if (!verify(*job)) {
            may_place_more_ = true;
            return;
        }
        if (job->spec.shape.units == 1 ? place_whole(job, now) : place_split(job, now)) {
            job->waiting.clear();
            dequeue(*job);
            if (!std::exchange(job->issued, true)) {
                decisions_.issued.push_back(job->id);
            }
        } else if (job->issued) {
            // Any job after it may have been let in because this one had been placed.
            return;
        } else {
            ++skipped;
        }
    }
}

bool Planner::place_whole(const std::shared_ptr<Job>& job, Seconds now) {
    const std::optional<Placement> placement =
        choose_placement(*job, devices_, residency_, affinities_, now);
    if (!placement) {
        return false;
    }
    if (!merge(job, *placement)) {
        Batch& batch = open_batch(placement->device, job->lane->profile, now);
        add_attempt(batch, make_chunk(job, job->waiting.back()));
        batch.open = is_mergeable(*job, placement->device);
        hold(batch, {}, placement->due);
    }
    return true;
}

/// Only a task that is known to be brief there, since a batch ends with its slowest.
bool Planner::is_mergeable(const Job& job, DeviceId device) const {
    const Speed& speed = job.lane->profile->devices[device].speed;
    return job.spec.shape.small && !job.waiting.back().alone && !devices_[device].spec.is_host &&
           speed.trusted() && speed.time_for(job.items(1)) < longest_merged_time / 4;
}

bool Planner::merge(const std::shared_ptr<Job>& job, const Placement& placement) {
    Device& device = devices_[placement.device];
    if (device.placed.empty() || !is_mergeable(*job, placement.device)) {
        return false;
    }
    Batch& batch = *device.placed.rbegin()->second;
    if (!batch.open || batch.priority != job->spec.priority) {
        return false;
    }
    Demand demand = demand_for(batch, placement.due);
    add_to_demand(demand, job->spec, job->waiting.back());
    const std::optional<Admission> admission = residency_.extend(demand);
    if (!admission) {
        return false;
    }
    if (admission->waits) {
        device.ready.erase({-std::int64_t{batch.priority}, batch.id});
    }
    const Seconds time =
        job->lane->profile->devices[placement.device].speed.time_for(job->items(1));
    batch.uniform &= batch.profile == job->lane->profile;
    add_attempt(batch, make_chunk(job, job->waiting.back()));
    ++job->unstarted;
    batch.windows.insert(batch.windows.end(), admission->windows.begin(), admission->windows.end());
    batch.expected += time;
    device.placed_time += time;
    batch.open = batch.attempts.size() < longest_batch && batch.expected < longest_merged_time;
    return true;
}

bool Planner::place_split(const std::shared_ptr<Job>& job, Seconds now) {
    const std::shared_ptr<Partition> partition = choose_partition(*job, devices_, affinities_);
    const Shape& shape = job->spec.shape;
    const auto is_free = [&](const Partition::Share& share) {
        return can_run(*job->lane, share.device, devices_) &&
               may_queue_for(devices_[share.device], *job);
    };
    if (!partition || !std::ranges::all_of(partition->shares(shape.units), is_free)) {
        return false;
    }
    partition->review(shape.units);
    const auto units = static_cast<double>(shape.units);
    partition->halo = std::max(partition->halo, shape.halo_units / units);
    // Less a little, so that rounding does not add a unit.
    const auto edge = static_cast<std::uint64_t>(std::ceil((partition->halo * units) - 1e-6));
    for (const Partition::Share& share : partition->shares(shape.units)) {
        if (share.end > share.begin) {
            place_share(job, partition, share, 4 * edge < share.end - share.begin ? edge : 0, now);
        }
    }
    return true;
}

/// The edges that its neighbours need go first, in a batch of their own, so that they travel while
/// the rest is computed.
void Planner::place_share(const std::shared_ptr<Job>& job,
                          const std::shared_ptr<Partition>& partition,
                          const Partition::Share& share, std::uint64_t edge, Seconds now) {
    const Device& device = devices_[share.device];
    const Shape& shape = job->spec.shape;
    const Accesses hints = hints_for(job->spec, share, device);
    const std::uint64_t most = placed_units(*job, device, !hints.empty());
    edge = 2 * edge <= most && !device.spec.is_host ? edge : 0;
    const std::uint64_t begin = share.begin + (share.begin > 0 ? edge : 0);
    const std::uint64_t end = share.end - (share.end < shape.units ? edge : 0);

    Batch* batch = nullptr;
    const auto close_batch = [&] {
        if (batch != nullptr) {
            batch->partition = partition;
            hold(*std::exchange(batch, nullptr), hints, now);
        }
    };
    const auto add = [&](std::uint64_t from, std::uint64_t to) {
        for (Span span : job->waiting) {
            span.begin = std::max(span.begin, from);
            span.end = std::min(span.end, to);
            if (span.begin < span.end) {
                if (span.alone || device.spec.is_host) {
                    close_batch();
                }
                batch =
                    batch != nullptr ? batch : &open_batch(share.device, job->lane->profile, now);
                add_attempt(*batch, make_chunk(job, span));
            }
        }
    };
    add(share.begin, begin);
    add(end, share.end);
    if (batch != nullptr) {
        batch->uniform = false;
    }
    close_batch();

    // Long batches are cut so that other jobs can come between them.
    const Seconds time =
        job->lane->profile->devices[share.device].speed.time_for(job->items(end - begin));
    const auto cuts = static_cast<std::uint64_t>(
        std::clamp(std::round(time / longest_chunk), 1.0, most_cuts_for_time));
    const std::uint64_t step = std::min(most, divide_up(end - begin, cuts));
    for (std::uint64_t at = begin; at < end; at += std::min(step, end - at)) {
        add(at, at + std::min(step, end - at));
        close_batch();
    }
}

/// What the device needs for all of its share, with room for the boundaries to shift if it has
/// that. Empty if the share does not fit.
Accesses Planner::hints_for(const JobSpec& job, const Partition::Share& share,
                            const Device& device) {
    const std::uint64_t length = share.end - share.begin;
    for (const std::uint64_t spare : {length / 4, std::uint64_t{0}}) {
        Accesses hints = accesses_of(job, share.begin - std::min(share.begin, spare),
                                     share.end + std::min(spare, job.shape.units - share.end));
        std::uint64_t bytes = 0;
        bool fits = true;
        for (const Access& hint : hints) {
            bytes += hint.size();
            fits &= hint.size() < device.spec.largest_allocation;
        }
        if (fits &&
            bytes <= (spare > 0 ? device.budget / 2 : device.budget - (device.budget / 8))) {
            return hints;
        }
    }
    return {};
}

} // namespace clsched::plan
