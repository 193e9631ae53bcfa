// Batches that use buffers: from their admission to their start, and what trouble does to them.

#include "plan/cost/sizing.hpp"
#include "plan/planner.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

/// For rounding each array to its alignment.
constexpr std::uint64_t slack_per_piece = 1024;
/// Each halves the device's budget, so by then the job's pieces are as small as they get.
constexpr unsigned shortages_to_give_up = 8;

std::uint64_t footprint(const Shape& shape, std::uint64_t units) {
    return static_cast<std::uint64_t>(
        std::min(shape.fixed_bytes + (shape.bytes_per_unit * static_cast<double>(units)), 1e18));
}

} // namespace

void Planner::add_buffer(BufferId buffer, std::uint64_t bytes) {
    residency_.add(buffer, bytes);
}

void Planner::drop_buffer(BufferId buffer) {
    affinities_.erase(buffer);
    // A batch that has yet to be withdrawn may still name it.
    dropped_buffers_.push_back(buffer);
}

/// Takes out of the job's devices those on which not even one unit of it fits.
void Planner::screen(Job& job) {
    std::uint64_t largest = 0;
    for (const Access& access : accesses_of(job.spec, 0, 1)) {
        largest = std::max(largest, access.size());
    }
    const std::uint64_t needed = footprint(job.spec.shape, 1);
    for (const DeviceId id : *job.spec.devices) {
        const DeviceSpec& device = devices_[id].spec;
        if (needed + slack_per_piece > device.memory || largest > device.largest_allocation) {
            decisions_.misfits.push_back({job.id, id, needed});
            exclude(job, id);
        }
    }
}

/// Fails the job if some of what it has yet to read is lost.
bool Planner::verify(Job& job) {
    if (!residency_.has_losses()) {
        return true;
    }
    for (const Span& span : job.waiting) {
        job.cause = residency_.loss(accesses_of(job.spec, span.begin, span.end));
        if (job.cause) {
            conclude(job, Outcome::input_lost);
            return false;
        }
    }
    return true;
}

Demand Planner::demand_for(const Batch& batch, Seconds due) const {
    const Device& device = devices_[batch.device];
    return {batch.id,      location_of(batch.device, device), {}, {}, 0,
            device.budget, device.spec.largest_allocation,    due};
}

void Planner::add_to_demand(Demand& demand, const JobSpec& job, const Span& span) {
    const std::size_t first = demand.accesses.size();
    if (job.data != nullptr) {
        job.data->add_accesses(span.begin, span.end, demand.accesses);
    }
    if (job.shape.needs_transient) {
        std::uint64_t bytes = footprint(job.shape, span.units()) + slack_per_piece;
        for (std::size_t i = first; i < demand.accesses.size(); ++i) {
            bytes -= std::min(bytes, demand.accesses[i].size());
        }
        demand.transient += bytes;
    }
}

Demand Planner::demand_of_attempts(const Batch& batch, Seconds due) const {
    Demand demand = demand_for(batch, due);
    for (const Batch::Attempt& attempt : batch.attempts) {
        add_to_demand(demand, attempt.chunk->job->spec, attempt.chunk->span);
    }
    return demand;
}

bool Planner::is_crowded(const JobSpec& job, const Offer& offer) const {
    const std::uint64_t held = residency_.allocated(offer.device);
    return held > 0 && held + footprint(job.shape, offer.units) > devices_[offer.device].budget;
}

bool Planner::needs_admission(const Batch& batch) const {
    if (batch.attempts.front().chunk->job->spec.data != nullptr) {
        return true;
    }
    // The first test spares programs without buffers the second. The margin is for windows that
    // are planned before the batch has its memory.
    const Device& device = devices_[batch.device];
    return residency_.crowds(batch.device, device.budget, device.budget) &&
           residency_.crowds(batch.device, demand_of_attempts(batch, 0).transient,
                             device.budget / 2);
}

void Planner::admit(Batch& batch, const Accesses& hints, Seconds due) {
    Demand demand = demand_of_attempts(batch, due);
    demand.hints = hints;
    Admission admission = residency_.admit(demand);
    batch.windows.assign(admission.windows.begin(), admission.windows.end());
    batch.traffic = std::move(admission.traffic);
    batch.epoch = epoch_;
    // A second attempt could write a buffer twice, or read it after a later job has written it.
    batch.has_rivals = false;
    for (const Batch::Attempt& attempt : batch.attempts) {
        ++attempt.chunk->job->unstarted;
    }
}

void Planner::hold(Batch& batch, const Accesses& hints, Seconds due) {
    Device& device = devices_[batch.device];
    if (!device.placed.empty()) {
        device.placed.rbegin()->second->open = false;
    }
    batch.priority = batch.attempts.front().chunk->job->spec.priority;
    batch.expected = batch.profile->devices[batch.device].speed.time_for(batch.items);
    device.placed.emplace(batch.id, &batch);
    device.placed_time += batch.expected;
    admit(batch, hints, std::max(due, batch.assigned_at + device.placed_time));
}

void Planner::unhold(Batch& batch) {
    Device& device = devices_[batch.device];
    if (device.placed.erase(batch.id) == 1) {
        device.placed_time = device.placed.empty() ? 0 : device.placed_time - batch.expected;
        device.ready.erase({-std::int64_t{batch.priority}, batch.id});
        may_place_more_ = true;
    }
}

/// Its chunks are claimed at once: later batches count on it, so it cannot be skipped.
void Planner::start_admitted(Batch& batch, Seconds now) {
    batch.assigned_at = now;
    for (const Batch::Attempt& attempt : batch.attempts) {
        --attempt.chunk->job->unstarted;
    }
    claim(batch.id, Hold::retryable);
    residency_.start(batch.id);
    announce(batch);
}

/// `all` is false before the lanes have had their turn.
void Planner::start_ready(bool all, Seconds now) {
    if (residency_.idle()) {
        return;
    }
    const auto lanes = std::ranges::min_element(queue_.lanes(), WorkQueue::precedes);
    const Job* rival = lanes == queue_.lanes().end() ? nullptr : (*lanes)->head().get();
    for (bool again = true; std::exchange(again, false);) {
        for (const BatchId id : residency_.take_ready()) {
            Batch& batch = batches_.at(id);
            Device& device = devices_[batch.device];
            if (device.placed.contains(id)) {
                device.ready.emplace(-std::int64_t{batch.priority}, id);
                has_ready_.insert(batch.device);
            } else {
                start_admitted(batch, now);
                again = true;
            }
        }
        std::erase_if(has_ready_, [&](DeviceId id) { return devices_[id].ready.empty(); });
        for (const DeviceId id : has_ready_) {
            Device& device = devices_[id];
            Batch& batch = batches_.at(device.ready.begin()->second);
            if ((all || rival == nullptr || queue_.placed_precede(batch.priority, *rival)) &&
                has_capacity_for_placed(device, batch, rival != nullptr)) {
                unhold(batch);
                batch.assigned_at = now;
                occupy(batch);
                queue_.charge_placed(batch.expected);
                start_admitted(batch, now);
                again = true;
            }
        }
    }
}

void Planner::finish_command(const Command& command, Seconds started, Seconds now) {
    residency_.succeed(command.id);
    Device& device = devices_[command.device];
    constexpr std::uint64_t telling = 1U << 18U;
    if ((command.kind == Command::Kind::upload || command.kind == Command::Kind::download) &&
        command.bytes.size() >= telling) {
        device.link_bytes = (0.8 * device.link_bytes) + static_cast<double>(command.bytes.size());
        device.link_time = (0.8 * device.link_time) + now -
                           std::max(started, std::exchange(device.link_since, now));
    }
}

void Planner::refuse_command(const Command& command, Seconds now) {
    const std::optional<BatchId> client = residency_.client_of(command.id);
    const auto batch = client ? batches_.find(*client) : batches_.end();
    if (batch != batches_.end() && batch->second.attempts.front().chunk) {
        Job& job = *batch->second.attempts.front().chunk->job;
        if (!job.outcome && ++job.shortages % shortages_to_give_up == 0) {
            decisions_.misfits.push_back({job.id, command.device, footprint(job.spec.shape, 1)});
            reject({*client, 0});
        }
    }
    shrink(command.device, residency_.allocated(command.device) + command.window.size(), now);
    residency_.abandon(command.id);
    troubled_ = true;
}

void Planner::poison(AttemptId attempt, const Cause& cause) {
    const auto found = batches_.find(attempt.batch);
    if (found == batches_.end()) {
        return;
    }
    const Batch& batch = found->second;
    const std::shared_ptr<Chunk>& chunk = batch.attempts.at(attempt.position).chunk;
    if (chunk && chunk->job->spec.data != nullptr) {
        residency_.poison(location_of(batch.device, devices_[batch.device]),
                          accesses_of(chunk->job->spec, chunk->span.begin, chunk->span.end), cause);
    }
}

void Planner::cut_short(AttemptId first_dropped) {
    const auto found = batches_.find(first_dropped.batch);
    if (found == batches_.end()) {
        return;
    }
    Batch& batch = found->second;
    Demand kept;
    for (std::size_t position = 0; position < batch.attempts.size(); ++position) {
        const std::shared_ptr<Chunk> chunk = batch.attempts[position].chunk;
        if (chunk && position < first_dropped.position) {
            add_to_demand(kept, chunk->job->spec, chunk->span);
        } else if (chunk) {
            chunk->span.alone = true;
            withdraw(batch, position);
        }
    }
    residency_.limit_writes(batch.id, kept.accesses);
    troubled_ = true;
}

/// Whether buffers may be planned for now.
bool Planner::mend(Seconds now) {
    if (std::exchange(troubled_, false)) {
        paused_ = true;
        for (const BatchId batch : residency_.drop_plan()) {
            if (const auto found = batches_.find(batch); found != batches_.end()) {
                close(found->second, now);
            }
        }
        troubled_ = false;
    }
    for (const BufferId buffer : std::exchange(dropped_buffers_, {})) {
        residency_.drop(buffer);
    }
    // The jobs that needed a failed one's output must hear of it before they could be placed.
    if (!paused_ || !residency_.idle() || failing_ > 0 || has_unreported_failure()) {
        return !paused_;
    }
    paused_ = false;
    may_place_more_ = true;
    ++epoch_;
    residency_.start_anew();
    nofail::vector<std::shared_ptr<Job>> readers;
    for (const auto& [id, job] : jobs_) {
        if (job->spec.data != nullptr && !job->placed && !job->outcome) {
            readers.push_back(job);
        }
    }
    for (const std::shared_ptr<Job>& job : readers) {
        verify(*job);
    }
    return true;
}

bool Planner::has_unreported_failure() const {
    return std::ranges::any_of(
        decisions_.endings, [](const Ending& ending) { return ending.outcome != Outcome::done; });
}

} // namespace clsched::plan
