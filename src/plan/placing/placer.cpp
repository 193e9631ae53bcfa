#include "plan/placing/placer.hpp"

#include "plan/cost/sizing.hpp"
#include "support/bytes.hpp"

#include <algorithm>
#include <cmath>

namespace clsched::plan {
namespace {

/// What the device needs for all of its share, with room for the boundaries to shift if it has
/// that. Empty if the share does not fit.
Regions hints_for(const JobSpec& job, const Partition::Share& share, const Device& device) {
    const std::uint64_t length = share.end - share.begin;
    for (const std::uint64_t spare : {length / tuning::share_over_spare, std::uint64_t{0}}) {
        Regions hints;
        std::uint64_t bytes = 0;
        bool fits = true;
        for (const Footprint& footprint :
             footprints_of(job, share.begin - std::min(share.begin, spare),
                           share.end + std::min(spare, job.shape.units - share.end))) {
            const std::uint64_t size = hints.emplace_back(footprint.bounds()).size();
            bytes += size;
            fits &= size < device.spec.largest_allocation;
        }
        if (fits && bytes <= (spare > 0 ? device.budget / tuning::budget_over_whole_buffers
                                        : device.budget - (device.budget / 8))) {
            return hints;
        }
    }
    return {};
}

} // namespace

bool Placer::would_place(const JobSpec& spec) {
    const Devices& devices = devices_.all();
    if (!spec.shape.bound_to_data || spec.shape.units == 0 ||
        (devices[spec.devices->front()].spec.is_host && !spec.shape.is_quick_read)) {
        return false;
    }
    if (spec.shape.units == 1 || spec.devices->size() == 1) {
        return true;
    }
    const Lane& lane = costs_.lane_for(spec);
    if (partition_of(spec, lane, devices, affinities_)) {
        return !neglected_by_partition(spec, lane, devices);
    }
    const auto candidates = candidates_for(lane, devices);
    const auto is_trusted = [&](DeviceId id) { return lane.profile->devices[id].speed.trusted(); };
    return lane.profile->trial_runs >= tuning::most_trial_runs ||
           (!candidates.empty() && std::ranges::all_of(candidates, is_trusted));
}

Job::Route Placer::choose_route(JobSpec& spec) {
    if (spec.shape.bound_to_data && spec.shape.units > 1 && spec.devices->size() > 1) {
        spec.gathered_bytes = note_gathers(spec, affinities_);
    }
    if (would_place(spec)) {
        return Job::Route::to_place;
    }
    if (spec.shape.bound_to_data && spec.shape.units > 0) {
        const Lane& lane = costs_.lane_for(spec);
        const std::shared_ptr<Partition> partition =
            partition_of(spec, lane, devices_.all(), affinities_);
        if (const auto id =
                partition ? neglected_by_partition(spec, lane, devices_.all()) : std::nullopt) {
            // The balancer measures the devices whose speeds it does not trust.
            partition->retired = true;
            lane.profile->devices[*id].speed.forget_history(false);
            lane.profile->trial_runs = 0;
        }
        ++lane.profile->trial_runs;
    }
    return Job::Route::on_demand;
}

bool Placer::place_jobs(Seconds now) {
    const JobTracker::PlacingQueue& queue = jobs_.placing_queue();
    std::size_t skipped = 0;
    for (auto next = queue.begin(); next != queue.end() && skipped < tuning::most_skipped_jobs;) {
        const std::shared_ptr<Job> job = (next++)->second;
        if (!jobs_.check_inputs(*job)) {
            return false;
        }
        if (job->spec.shape.units == 1 ? place_whole(job, now) : place_split(job, now)) {
            jobs_.issue(*job);
        } else if (job->route == Job::Route::issued) {
            // Any job after it may have been let in because this one had been placed.
            break;
        } else {
            ++skipped;
        }
    }
    return true;
}

bool Placer::place_whole(const std::shared_ptr<Job>& job, Seconds now) {
    const std::optional<Placement> placement =
        job->spec.shape.is_quick_read
            ? Placement{job->spec.devices->back(), now}
            : choose_placement(*job, devices_.all(), data_.coherence(), affinities_, now);
    if (placement) {
        place_in_one_piece(job, *placement, now);
    }
    return placement.has_value();
}

void Placer::place_in_one_piece(const std::shared_ptr<Job>& job, const Placement& placement,
                                Seconds now) {
    const bool mergeable = is_mergeable(*job, placement.device);
    if (!mergeable || !merge(job, placement)) {
        Batch& batch = batches_.open(placement.device, job->lane->profile, now);
        BatchTracker::add_chunk(batch, job, job->waiting.back());
        batch.stage = mergeable ? Batch::Stage::growing : Batch::Stage::placed;
        batches_.place(batch, {}, placement.due);
    }
}

/// Only a task that is known to be brief there, since a batch ends with its slowest.
bool Placer::is_mergeable(const Job& job, DeviceId device) const {
    const Speed& speed = job.lane->profile->devices[device].speed;
    return may_share_a_batch(job, devices_[device]) && speed.trusted() &&
           speed.time_for(job.items(job.spec.shape.units)) < tuning::longest_merged_task;
}

bool Placer::merge(const std::shared_ptr<Job>& job, const Placement& placement) {
    const Device& device = devices_[placement.device];
    if (device.placed.empty()) {
        return false;
    }
    Batch& batch = *device.placed.rbegin()->second;
    if (batch.stage != Batch::Stage::growing || batch.priority != job->spec.priority ||
        !batches_.extend(batch, job, placement.due)) {
        return false;
    }
    if (batch.attempts.size() >= tuning::longest_batch ||
        batch.expected >= tuning::longest_merged_batch) {
        batch.stage = Batch::Stage::placed;
    }
    return true;
}

bool Placer::place_split(const std::shared_ptr<Job>& job, Seconds now) {
    const std::shared_ptr<Partition> partition =
        choose_partition(*job, devices_.all(), affinities_);
    const Shape& shape = job->spec.shape;
    if (!partition) {
        return false;
    }
    // Brief steps that one device has to itself are placed like whole tasks, and share batches.
    const std::optional<DeviceId> sole = partition->sole_member();
    const bool in_one_piece =
        sole && is_mergeable(*job, *sole) &&
        memory_for(shape, shape.units) <=
            std::min(devices_[*sole].budget / tuning::budget_over_shared_batch,
                     devices_[*sole].spec.largest_allocation);
    const auto is_free = [&](const Partition::Share& share) {
        return can_run(*job->lane, share.device, devices_.all()) &&
               may_queue_for(devices_[share.device], *job);
    };
    if (!std::ranges::all_of(partition->shares(shape.units), is_free)) {
        return false;
    }
    if (in_one_piece) {
        place_in_one_piece(job, {*sole, now}, now);
    } else {
        place_shares(job, partition, now);
    }
    if (partition->has_alternative()) {
        partition->weigh(costs_of(*job, partition->fastest(), devices_.all()));
    }
    return true;
}

void Placer::place_shares(const std::shared_ptr<Job>& job,
                          const std::shared_ptr<Partition>& partition, Seconds now) {
    const Shape& shape = job->spec.shape;
    partition->review(shape.units);
    const auto units = static_cast<double>(shape.units);
    partition->halo = std::max(partition->halo, shape.halo_units / units);
    // Less a little, so that rounding does not add a unit.
    const auto edge = static_cast<std::uint64_t>(std::ceil((partition->halo * units) - 1e-6));
    for (const Partition::Share& share : partition->shares(shape.units)) {
        if (share.end > share.begin) {
            place_share(job, partition, share,
                        tuning::share_over_edge * edge < share.end - share.begin ? edge : 0, now);
        }
    }
}

/// The edges, which need the neighbours' halos and make theirs, get a batch of their own. The
/// interior then waits for no transfer, and is computed while the halos travel.
void Placer::place_share(const std::shared_ptr<Job>& job,
                         const std::shared_ptr<Partition>& partition, const Partition::Share& share,
                         std::uint64_t edge, Seconds now) {
    const Device& device = devices_[share.device];
    const Shape& shape = job->spec.shape;
    const Regions hints = hints_for(job->spec, share, device);
    const std::uint64_t most = placed_units(*job, device, !hints.empty());
    edge = 2 * edge <= most && !device.spec.is_host ? edge : 0;
    const std::uint64_t begin = share.begin + (share.begin > 0 ? edge : 0);
    const std::uint64_t end = share.end - (share.end < shape.units ? edge : 0);

    Batch* batch = nullptr;
    const auto close_batch = [&] {
        if (batch != nullptr) {
            batch->partition = partition;
            batches_.place(*std::exchange(batch, nullptr), hints, now);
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
                batch = batch != nullptr ? batch
                                         : &batches_.open(share.device, job->lane->profile, now);
                BatchTracker::add_chunk(*batch, job, span);
                if (span.alone) {
                    close_batch();
                }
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
        std::clamp(std::round(time / tuning::longest_chunk), 1.0, tuning::most_cuts_for_time));
    const std::uint64_t step = std::min(most, divide_up(end - begin, cuts));
    for (std::uint64_t at = begin; at < end; at += std::min(step, end - at)) {
        add(at, at + std::min(step, end - at));
        close_batch();
    }
}

void Placer::start_ready(bool all, Seconds now) {
    if (data_.commands().empty()) {
        return;
    }
    WorkQueue& queue = jobs_.work_queue();
    const Job* rival = queue.head();
    for (bool again = true; std::exchange(again, false);) {
        for (const BatchId id : data_.commands().take_ready_batches()) {
            Batch& batch = *batches_.find(id);
            if (batch.is_placed() && !batch.attempts.front().chunk->job->spec.shape.is_quick_read) {
                devices_.set_ready(batch, true);
            } else {
                batches_.start(batch, now);
                again = true;
            }
        }
        // A device leaves the set with its last ready batch.
        for (auto next = devices_.with_ready().begin(); next != devices_.with_ready().end();) {
            const Device& device = devices_[*next++];
            Batch& batch = *device.placed.at(device.ready.begin()->second);
            if ((all || rival == nullptr || queue.placed_precede(batch.priority, *rival)) &&
                has_capacity_for_placed(device, batch, rival != nullptr)) {
                queue.charge_placed(batch.expected);
                batches_.start(batch, now);
                again = true;
            }
        }
    }
}

} // namespace clsched::plan
