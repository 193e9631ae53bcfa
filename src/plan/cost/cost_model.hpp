#pragma once

#include "plan/state.hpp"

namespace clsched::plan {

/// How long a batch took that has just finished, and is still its device's.
Sample sample_of(const Batch& batch, const Device& device, Seconds now);

/// Knows which devices can run each kernel sequence, and how fast.
class CostModel {
public:
    CostModel(const Devices& devices, Changes& changes) : devices_(devices), changes_(changes) {}

    /// The one copy of this set, which lives as long as the model.
    const DeviceSet* intern(DeviceSet devices);
    /// The lane lasts until its sequence is forgotten.
    Lane& lane_for(const JobSpec& spec);
    /// What the job would take its quickest device. Zero if none has been measured.
    Seconds time_alone(const JobSpec& spec);

    void set_build(SequenceId sequence, DeviceId device, Build build);
    /// Whether no device of the set runs the sequence now, or is about to.
    [[nodiscard]] bool is_hopeless(SequenceId sequence, const DeviceSet& devices) const;
    [[nodiscard]] bool is_hopeless(const Lane& lane) const;

    /// Learns from a batch that has just finished, and is still its device's.
    void record(const Batch& batch, Seconds now);

    /// The sequence must have no jobs.
    void forget(SequenceId sequence) { sequences_.erase(sequence); }
    /// The device's builds and speeds died with its context.
    void forget(DeviceId device);

private:
    KernelSequence& sequence_of(SequenceId id);
    [[nodiscard]] bool is_hopeless(const KernelSequence* sequence, const DeviceSet& devices) const;

    const Devices& devices_;
    Changes& changes_;
    nofail::set<DeviceSet> sets_;
    nofail::unordered_map<SequenceId, KernelSequence> sequences_;
};

} // namespace clsched::plan
