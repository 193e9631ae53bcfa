#pragma once

#include "plan/planner.hpp"

#include <gtest/gtest.h>

#include <array>

namespace clsched::plan {

inline constexpr DeviceId gpu0{0};
inline constexpr DeviceId gpu1{1};
inline constexpr DataId buffer{1};

inline Footprint reading(std::uint64_t begin, std::uint64_t end) {
    return {buffer, {begin, end}, {}, {}};
}

inline Footprint writing(std::uint64_t begin, std::uint64_t end) {
    return {buffer, {}, {begin, end}, {begin, end}};
}

/// Two devices that have built one kernel, and are told of events one at a time.
struct TwoDevices : testing::Test {
    static constexpr SequenceId kernel{1};
    static constexpr JobId job{1};

    TwoDevices() {
        rejoin(gpu0);
        rejoin(gpu1);
    }

    void rejoin(DeviceId device) {
        planner.devices().set_health(device, Health::up);
        planner.costs().set_build(kernel, device, Build::ready);
    }

    JobSpec spec(std::uint64_t units = 1, unsigned retries = 5) {
        return {kernel, planner.costs().intern({gpu0, gpu1}), {.units = units}, 0, retries};
    }

    Decisions dispatch() {
        Decisions decisions = planner.dispatch(now);
        planner.check_invariants();
        return decisions;
    }

    /// The one batch that comes next.
    Assignment next_batch() { return dispatch().assignments.at(0); }
    Outcome next_outcome() { return dispatch().endings.at(0).outcome; }

    void complete(const Assignment& batch) {
        const Claim claim = planner.batches().claim(batch.batch, Hold::secured);
        planner.batches().finish(batch.batch, true, now);
        if (claim.won.at(0)) {
            planner.jobs().commit(batch.pieces.at(0));
        }
    }

    void measure_both() {
        for (std::uint64_t id = 10; id < 30; id += 2) {
            planner.enqueue(JobId{id}, spec());
            planner.enqueue(JobId{id + 1}, spec());
            const Decisions decisions = dispatch();
            now += 1e-3;
            for (const Assignment& batch : decisions.assignments) {
                complete(batch);
            }
        }
        dispatch();
    }

    void lose_at(const Assignment& batch, bool in_kernel) {
        planner.recovery().lose(batch.device, Health::down, {AttemptId{batch.batch, 0}, in_kernel},
                                make_loss("gone"));
    }

    Seconds now = 0;
    Planner planner{std::array<DeviceSpec, 2>{}};
};

} // namespace clsched::plan
