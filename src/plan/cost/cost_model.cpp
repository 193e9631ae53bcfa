#include "plan/cost/cost_model.hpp"

#include "plan/cost/sizing.hpp"

#include <algorithm>
#include <cmath>

namespace clsched::plan {
namespace {

/// Sizes within a factor of eight share a profile; whole tasks and split jobs do not, nor
/// jobs with Buffers and without.
int size_class(const JobSpec& spec) {
    const Shape& shape = spec.shape;
    const double items = static_cast<double>(shape.units) * shape.items_per_unit;
    return (std::ilogb(std::max(items, 1.0)) / 3 * 4) + (shape.units > 1 ? 1 : 0) +
           (spec.data != nullptr ? 2 : 0);
}

} // namespace

const DeviceSet* CostModel::intern(DeviceSet devices) {
    return &*sets_.insert(std::move(devices)).first;
}

KernelSequence& CostModel::sequence_of(SequenceId id) {
    KernelSequence& sequence = sequences_[id];
    while (sequence.builds.size() < devices_.size()) {
        const bool is_host = devices_[DeviceId{sequence.builds.size()}].spec.is_host;
        sequence.builds.push_back(is_host ? Build::ready : Build::pending);
    }
    return sequence;
}

Lane& CostModel::lane_for(const JobSpec& spec) {
    KernelSequence& sequence = sequence_of(spec.sequence);
    const int size = size_class(spec);
    Lane& lane = sequence.lanes[{size, spec.devices}];
    if (lane.sequence == nullptr) {
        std::shared_ptr<Profile>& profile = sequence.profiles[size];
        if (!profile) {
            profile = nofail::make_shared<Profile>();
            profile->devices.resize(devices_.size());
        }
        lane.sequence = &sequence;
        lane.profile = profile;
        lane.devices = spec.devices;
        lane.linked_devices = static_cast<std::size_t>(std::ranges::count_if(
            *spec.devices, [&](DeviceId id) { return !devices_[id].spec.on_host_cores; }));
    }
    return lane;
}

Seconds CostModel::time_alone(const JobSpec& spec) {
    double rate = 0;
    for (const Profile::Entry& entry : lane_for(spec).profile->devices) {
        rate = std::max(rate, entry.speed.rate());
    }
    return rate > 0 ? static_cast<double>(spec.shape.units) * spec.shape.items_per_unit / rate : 0;
}

void CostModel::set_build(SequenceId sequence, DeviceId device, Build build) {
    sequence_of(sequence).builds[device] = build;
    changes_.hope |= build == Build::failed;
    changes_.loads = true;
    changes_.placing = true;
}

bool CostModel::is_hopeless(SequenceId sequence, const DeviceSet& devices) const {
    const auto found = sequences_.find(sequence);
    return is_hopeless(found == sequences_.end() ? nullptr : &found->second, devices);
}

bool CostModel::is_hopeless(const Lane& lane) const {
    return is_hopeless(lane.sequence, *lane.devices);
}

bool CostModel::is_hopeless(const KernelSequence* sequence, const DeviceSet& devices) const {
    return std::ranges::all_of(devices, [&](DeviceId id) {
        return devices_[id].health == Health::down ||
               (sequence != nullptr && sequence->builds[id] == Build::failed);
    });
}

void CostModel::record(const Batch& batch, Seconds now) {
    if (!batch.uniform) {
        return;
    }
    const Sample sample = sample_of(batch, devices_[batch.device], now);
    Profile& profile = *batch.profile;
    Profile::Entry& entry = profile.devices[batch.device];
    profile.total_rate -= entry.speed.rate();
    // A device that gets one small piece of each job would otherwise never come to be trusted.
    if (entry.speed.trusted() &&
        profile.busy - entry.measured_at > tuning::batches_until_stale * sample.turnaround) {
        entry.speed.forget_history(sample.turnaround < tuning::longest_cold_batch);
    }
    const bool is_steady =
        sample.service <
        tuning::surprise * std::max(entry.speed.time_for(sample.items), tuning::shortest_chunk);
    entry.speed.record(sample);
    profile.total_rate = std::max(profile.total_rate, 0.0) + entry.speed.rate();
    profile.busy += std::min(sample.service, now - std::exchange(profile.last_end, now));
    entry.measured_at = profile.busy;
    ++entry.measurements;
    entry.largest_batch = std::max(entry.largest_batch, batch.attempts.size());

    if (const std::shared_ptr<Chunk>& chunk = batch.attempts.front().chunk) {
        Job& job = *chunk->job;
        if (std::exchange(entry.fingerprint, job.spec.shape.fingerprint) !=
            job.spec.shape.fingerprint) {
            entry.steady_changes =
                is_steady ? std::min(entry.steady_changes + 1, tuning::changes_that_clear_scalars)
                          : 0;
        }
        if (chunk->span.units() < job.spec.shape.units) {
            job.paces.resize(devices_.size());
            note_sample(job.paces[batch.device], sample);
        }
    }
}

void CostModel::forget(DeviceId device) {
    for (auto& [id, sequence] : sequences_) {
        sequence.builds[device] = Build::pending;
        for (auto& [size, profile] : sequence.profiles) {
            profile->total_rate -= profile->devices[device].speed.rate();
            profile->devices[device] = {};
        }
    }
}

Sample sample_of(const Batch& batch, const Device& device, Seconds now) {
    const Seconds service = now - std::max(device.since, batch.assigned_at);
    const Seconds elapsed = now - batch.assigned_at;
    return {batch.items, service,
            std::max({service, elapsed - batch.behind_others, elapsed / tuning::deepest_queue})};
}

} // namespace clsched::plan
