#include "plan/cost/sizing.hpp"

#include <algorithm>
#include <cmath>

namespace clsched::plan {
namespace {

std::uint64_t to_units(double units, std::uint64_t limit) {
    // The comparison also keeps values past 2^64 away from the conversion.
    return units >= static_cast<double>(limit)
               ? limit
               : std::max<std::uint64_t>(1, static_cast<std::uint64_t>(std::max(units, 0.0)));
}

/// `needed` units go past the cap on a transfer: with fewer, the device would idle on latency.
double units_that_fit(const Shape& shape, const Device& device, double needed) {
    const double transfer =
        shape.staged ? tuning::largest_staged_transfer : tuning::largest_transfer;
    const double room =
        (static_cast<double>(device.budget) - shape.fixed_bytes) / tuning::resident_chunks;
    return std::min(std::min(room, tuning::largest_chunk) / std::max(shape.bytes_per_unit, 1e-30),
                    std::max(transfer / std::max(shape.traffic_per_unit, 1e-30), needed));
}

/// How long a measured device's next chunk should last.
Seconds chunk_time(const Shape& shape, const DeviceSpec& device, const Pace& pace, Seconds floor,
                   Seconds horizon) {
    const Seconds pausing = tuning::floors_in_a_pausing_chunk * floor;
    const Seconds usual =
        std::max(tuning::longest_chunk,
                 device.pauses_between_chunks ? pausing : tuning::floors_in_a_chunk * floor);
    // The first chunk's time shows what shared arrays take to upload. It may also include a
    // compilation, but no search outlasts the device's latency.
    const Seconds searched =
        shape.shared_bytes > 0 && !device.is_host
            ? std::min(pausing, tuning::uploads_in_a_searched_chunk * pace.first_service)
            : 0;
    return std::max(floor, searched > usual
                               ? std::min(searched, horizon / tuning::searched_chunks_to_the_end)
                               : std::min(usual, horizon / tuning::chunks_to_the_end));
}

} // namespace

double units_that_fill(const Shape& shape, const DeviceSpec& device) {
    return std::ceil(std::max(static_cast<double>(device.width_in_groups) / shape.groups_per_unit,
                              static_cast<double>(device.width_in_items) / shape.items_per_unit));
}

std::uint64_t memory_for(const Shape& shape, std::uint64_t units) {
    return static_cast<std::uint64_t>(
        std::min(shape.fixed_bytes + (shape.bytes_per_unit * static_cast<double>(units)), 1e18));
}

ChunkSize chunk_size(const Job& job, DeviceId id, const Device& device, Seconds horizon) {
    const Shape& shape = job.spec.shape;
    if (shape.units == 1) {
        return {};
    }
    const Profile::Entry& entry = job.lane->profile->devices[id];
    const Pace pace = job.paces.empty() ? Pace{} : job.paces[id];
    const double even_share =
        static_cast<double>(shape.units) / static_cast<double>(job.lane->devices->size());
    const double grown = tuning::chunk_growth * pace.largest / shape.items_per_unit;
    // A GPU takes as long over half a chunk that fills it, so a CPU beside it earns no such half.
    const std::size_t peers =
        device.spec.on_host_cores ? job.lane->devices->size() : job.lane->linked_devices;
    double least =
        std::min(units_that_fill(shape, device.spec),
                 std::ceil(static_cast<double>(shape.units) / static_cast<double>(peers)));
    double wanted = 0;
    double needed = 0;
    bool ramping = true;

    if (entry.speed.trusted()) {
        // A slow sample may be a spike, which the rate ignores, or this job's true cost.
        const double seen = pace.last.service > tuning::longest_chunk
                                ? 2 * pace.last.items / pace.last.service
                                : never;
        const double rate = std::min(entry.speed.rate(), seen) / shape.items_per_unit;
        // Without a floor tied to latency, a distant device would shrink to single units.
        const Seconds floor =
            std::max(tuning::shortest_chunk, 2 * std::max(entry.speed.latency(), pace.latency));
        const Seconds time = chunk_time(shape, device.spec, pace, floor, horizon);
        // Other scalars may make an item cost a thousand times what the rate remembers.
        const bool comparable = entry.fingerprint == shape.fingerprint ||
                                entry.steady_changes == tuning::changes_that_clear_scalars;
        const double start =
            comparable && pace.largest == 0
                ? rate * floor
                : std::min(rate * floor, even_share / tuning::share_over_first_chunk);
        const double ceiling = std::max(grown, start);
        wanted = std::min(rate * time, ceiling);
        needed = floor > tuning::longest_chunk ? rate * floor : 0;
        ramping = ceiling < rate * time;
        least = std::max(least, std::min(wanted, rate * floor / 2));
    } else {
        // A wide device takes as long over a small chunk as over a large one.
        const bool cheap =
            pace.last.service < tuning::longest_chunk || device.spec.width_in_items > 1;
        const double first = std::min(even_share / tuning::probes_per_device,
                                      tuning::largest_probe / shape.items_per_unit);
        wanted = std::max(first, cheap ? grown : 0);
    }

    ChunkSize size;
    size.most = to_units(units_that_fit(shape, device, needed), shape.units);
    size.least = to_units(least, size.most);
    size.wanted = std::max(size.least, to_units(wanted, size.most));
    size.ramping = ramping && size.wanted < size.most;
    return size;
}

double batch_items(const Speed& speed, const Device& device) {
    // A batch runs on one exec queue, and so at that queue's part of the rate.
    return speed.rate() / device.spec.exec_queues *
           std::clamp(2 * speed.latency(), 2 * tuning::shortest_chunk, 8 * tuning::shortest_chunk);
}

std::size_t batch_length(const Profile::Entry& entry) {
    return std::min(tuning::longest_batch,
                    static_cast<std::size_t>(tuning::chunk_growth) * entry.largest_batch);
}

bool has_capacity(const Device& device) {
    const std::size_t held = device.batches.size();
    if (device.spec.is_host) {
        return held == 0;
    }
    const std::size_t stages = device.spec.exec_queues + (device.spec.shares_memory ? 1 : 2);
    if (device.health != Health::up || held < stages) {
        return device.health == Health::up;
    }
    // Short batches also spend their time in host copies and wake-ups, which need cover too.
    // Longer ones need one spare at most, in case all stages are equally slow, and a deep queue of
    // them would only delay whatever comes next.
    Seconds queued = 0;
    for (const Batch* batch : device.batches) {
        queued += batch->expected > 0 ? batch->expected : never;
    }
    const bool spare =
        held == stages && !device.spec.shares_memory && queued < 4 * tuning::longest_chunk;
    return spare || (held < stages + tuning::spare_short_batches && queued < tuning::queued_time);
}

std::uint64_t placed_units(const Job& job, const Device& device, bool fits) {
    Shape shape = job.spec.shape;
    shape.bytes_per_unit = fits ? 2 * shape.transient_per_unit : shape.bytes_per_unit;
    return fits && !shape.needs_transient ? shape.units
                                          : to_units(units_that_fit(shape, device, 0), shape.units);
}

bool has_capacity_for_placed(const Device& device, const Batch& batch, bool contested) {
    // Batches that wait for their data do not count, since they may be waiting for this one.
    std::size_t running = 0;
    Seconds queued = 0;
    for (const Batch* other : device.batches) {
        running += other->has_started() ? 1 : 0;
        queued += other->has_started() ? other->expected : 0;
    }
    if (device.spec.is_host || device.health != Health::up) {
        return running == 0 && device.health == Health::up;
    }
    if (contested && running == device.batches.size() && !has_capacity(device)) {
        return running < 2;
    }
    // One that can still grow waits until the device is about to need it: one batch is being
    // launched, and the end of the one before it is yet to be heard of.
    if (batch.stage == Batch::Stage::growing) {
        // A device that outruns the submitter would get a batch for every job or two, and the
        // cost of those would slow the submitter further.
        const bool gathers = device.placed_in_a_row > tuning::batch_worth_gathering / 2 &&
                             batch.attempts.size() < tuning::batch_worth_gathering &&
                             batch.expected < tuning::longest_merged_task;
        return running < (gathers ? 1 : tuning::shallowest_queue);
    }
    return running < tuning::shallowest_queue ||
           (running < tuning::deepest_queue && queued < tuning::queued_time &&
            (queued > 0 || running <= tuning::shallowest_queue));
}

void note_sample(Pace& pace, const Sample& sample) {
    if (sample.items * 2 <= pace.last.items && sample.service > 0.7 * pace.last.service) {
        pace.latency = std::max(pace.latency, std::min(sample.service, pace.last.service));
    }
    pace.latency = std::min(pace.latency, sample.turnaround);
    pace.first_service = pace.largest == 0 ? sample.service : pace.first_service;
    pace.largest = std::max(pace.largest, sample.items);
    pace.last = sample;
}

} // namespace clsched::plan
