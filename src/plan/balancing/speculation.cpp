#include "plan/balancing/speculation.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

struct Laggard {
    Batch* batch = nullptr;
    Load load;
};

/// How long the challenger would take, or `never` if it should keep out.
Seconds challenge_time(const Laggard& laggard, DeviceId id, const Devices& devices) {
    const Batch& batch = *laggard.batch;
    const Speed& own = batch.profile->devices[id].speed;
    const Speed& holder = batch.profile->devices[batch.device].speed;
    // A host thread takes the chunk away at its start, so it must be sure.
    if (devices[id].spec.is_host && (!own.trusted() || batch.attempts.size() > 1)) {
        return never;
    }
    const Shape* shape = nullptr;
    std::uint64_t units = 0;
    for (const Batch::Attempt& attempt : batch.attempts) {
        if (attempt.chunk && may_duplicate(*attempt.chunk)) {
            const Job& job = *attempt.chunk->job;
            if (!can_run(*job.lane, id, devices) ||
                !std::ranges::binary_search(*job.lane->devices, id)) {
                return never;
            }
            shape = &job.spec.shape;
            units = attempt.chunk->span.units();
        }
    }
    if (shape == nullptr || (units > 1 && shape->bytes_per_unit * static_cast<double>(units) >
                                              static_cast<double>(devices[id].budget))) {
        return never;
    }
    if (!own.measured() && !holder.measured()) {
        // All that is known is that a GPU usually beats the CPU that was built first.
        const bool likely_faster =
            devices[batch.device].spec.on_host_cores && !devices[id].spec.on_host_cores;
        return likely_faster ? 10 * tuning::least_review : never;
    }
    const Seconds time = finish_time(own.measured() ? own : holder, {}, batch.items);
    // The batch may be late only because this job costs more than the last, on every device.
    // A much slower challenger would then be tied up for very long, so it needs more evidence.
    const bool much_slower = holder.trusted() && time > 2 * finish_time(holder, {}, batch.items);
    return much_slower ? std::max(10 * time, 0.1) : time;
}

bool has_open_chunk(const Batch& batch) {
    return batch.has_rivals && !batch.hold &&
           std::ranges::any_of(batch.attempts, [](const Batch::Attempt& attempt) {
               return attempt.chunk && may_duplicate(*attempt.chunk);
           });
}

} // namespace

bool may_duplicate(const Chunk& chunk) {
    return chunk.open() && !chunk.duplicated && chunk.span.failures == 0 &&
           chunk.job->lane->devices->size() > 1;
}

Speculation find_speculative_copy(const Situation& situation) {
    const Devices& devices = situation.devices;
    const auto is_idle = [&](DeviceId id) { return devices[id].idle(); };
    if (std::ranges::none_of(situation.with_capacity, is_idle)) {
        return {};
    }
    Speculation outlook;
    nofail::small_vector<Laggard, 16> laggards;
    for (const Device& device : devices) {
        for (Batch* batch : device.batches) {
            if (has_open_chunk(*batch)) {
                // A batch that is due now may still be off by a part of its length, which is long
                // to a much faster device.
                Load load = load_of(device, situation.now, batch);
                load.backlog = std::max(load.backlog, batch->expected / 2);
                laggards.push_back({batch, load});
            }
        }
        // An idle device that has declined work must also notice when the others fall behind.
        if (!device.idle() && device.batches.front()->has_rivals) {
            const Seconds overdue_in = load_of(device, situation.now).overdue_in;
            const Seconds wait = overdue_in > 0 ? overdue_in : -overdue_in / 4;
            outlook.review_at = std::min(
                outlook.review_at, situation.now + std::max(wait, device.batches.front()->small
                                                                      ? tuning::unhurried_review
                                                                      : tuning::least_review));
        }
    }
    const auto considered =
        laggards.begin() +
        static_cast<std::ptrdiff_t>(std::min(laggards.size(), tuning::laggards_considered));
    std::ranges::partial_sort(laggards, considered, std::greater{},
                              [](const Laggard& laggard) { return laggard.load.backlog; });
    for (auto laggard = laggards.begin(); laggard != considered && !outlook.copy; ++laggard) {
        Seconds to_beat =
            (laggard->load.backlog - tuning::least_speculative_gain) / tuning::speculation_margin;
        for (const DeviceId id : situation.with_capacity) {
            const Seconds time = is_idle(id) ? challenge_time(*laggard, id, devices) : never;
            if (time < to_beat) {
                to_beat = time;
                outlook.copy = {laggard->batch, id};
            }
        }
    }
    return outlook;
}

} // namespace clsched::plan
