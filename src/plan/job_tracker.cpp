#include "plan/job_tracker.hpp"

#include "plan/cost/sizing.hpp"

#include <algorithm>

namespace clsched::plan {

void JobTracker::add(JobId id, const JobSpec& spec, Job::Route route) {
    CLSCHED_ASSERT(!jobs_.contains(id));
    const auto job = nofail::make_shared<Job>();
    job->id = id;
    job->spec = spec;
    job->route = route;
    job->lane = &costs_.lane_for(spec);
    jobs_.emplace(id, job);
    if (spec.shape.units == 0) {
        finish_if_done(*job);
        return;
    }
    if (spec.data != nullptr) {
        exclude_misfits(job);
    }
    if (costs_.is_hopeless(*job->lane)) {
        conclude(*job, Outcome::no_device);
        return;
    }
    job->waiting.push_back({0, spec.shape.units});
    requeue(job);
    if (route == Job::Route::on_demand && data_.state() == DataPlanner::State::valid) {
        check_inputs(*job);
    }
}

/// Excludes the devices on which not even one unit of the job fits.
void JobTracker::exclude_misfits(const std::shared_ptr<Job>& job) {
    std::uint64_t largest = 0;
    if (job->spec.data != nullptr) {
        for (const Footprint& footprint : job->spec.data->of_first_unit()) {
            largest = std::max(largest, footprint.bounds().size());
        }
    }
    const std::uint64_t needed = memory_for(job->spec.shape, 1);
    for (const DeviceId id : *job->spec.devices) {
        const DeviceSpec& device = devices_[id].spec;
        if (needed + tuning::slack_per_piece > device.memory ||
            largest > device.largest_allocation) {
            decisions_.misfits.push_back({job->id, id, needed});
            exclude(job, id);
        }
    }
}

void JobTracker::exclude(const std::shared_ptr<Job>& job, DeviceId device) {
    DeviceSet rest = *job->spec.devices;
    std::erase(rest, device);
    dequeue(*job);
    job->spec.devices = costs_.intern(std::move(rest));
    job->lane = &costs_.lane_for(job->spec);
    changes_.hope = true;
    requeue(job);
}

void JobTracker::requeue(const std::shared_ptr<Job>& job) {
    if (job->route == Job::Route::on_demand) {
        work_queue_.update(job);
    } else if (!job->placing_key && !job->waiting.empty() && job->is_open()) {
        const bool is_new = job->route == Job::Route::to_place;
        job->ticket = job->ticket == 0 ? ++placing_tickets_ : job->ticket;
        job->placing_key = {is_new, is_new ? -std::int64_t{job->spec.priority} : 0, job->ticket};
        placing_queue_.emplace(*job->placing_key, job);
        ++job->lane->unplaced;
        changes_.placing = true;
    }
}

void JobTracker::dequeue(Job& job) {
    work_queue_.remove(job);
    if (job.placing_key) {
        placing_queue_.erase(*std::exchange(job.placing_key, std::nullopt));
        --job.lane->unplaced;
        changes_.placing = true;
    }
}

void JobTracker::issue(Job& job) {
    CLSCHED_ASSERT(job.is_open() && job.route != Job::Route::on_demand);
    job.waiting.clear();
    dequeue(job);
    if (std::exchange(job.route, Job::Route::issued) == Job::Route::to_place) {
        decisions_.issued.push_back(job.id);
    }
}

void JobTracker::raise_priority(JobId id, int priority) {
    if (const auto found = jobs_.find(id); found != jobs_.end()) {
        dequeue(*found->second);
        found->second->spec.priority = priority;
        requeue(found->second);
    }
}

void JobTracker::stop(JobId id) {
    if (const auto found = jobs_.find(id); found != jobs_.end()) {
        conclude(*std::shared_ptr(found->second), Outcome::stopped);
    }
}

void JobTracker::commit(const Piece& piece) {
    const std::shared_ptr<Job> job = jobs_.at(piece.job);
    CLSCHED_ASSERT(job->held > 0 && job->done + piece.end - piece.begin <= job->spec.shape.units);
    job->shortages = 0;
    job->done += piece.end - piece.begin;
    --job->held;
    --job->chunks_out;
    finish_if_done(*job);
}

void JobTracker::conclude(Job& job, Outcome outcome) {
    if (job.is_open()) {
        job.stage = Job::Stage::concluded;
        job.outcome = outcome;
        dequeue(job);
        const bool issued = job.route == Job::Route::issued;
        failing_ += issued ? 1 : 0;
        if (job.unstarted > 0 || (issued && !job.waiting.empty())) {
            data_.invalidate();
        }
    } else if (outcome == Outcome::data_lost) {
        // This outranks a cancel, after which the memory would be taken to be safe.
        job.outcome = outcome;
    }
    finish_if_done(job);
}

void JobTracker::finish_if_done(Job& job) {
    const bool complete = job.done == job.spec.shape.units;
    if (job.stage == Job::Stage::ended || job.held > 0 || (job.is_open() && !complete)) {
        return;
    }
    failing_ -= !job.is_open() && job.route == Job::Route::issued ? 1U : 0U;
    job.stage = Job::Stage::ended;
    decisions_.endings.push_back({job.id, complete ? Outcome::done : job.outcome, job.lost_input});
    jobs_.erase(job.id);
}

bool JobTracker::check_inputs(Job& job) {
    if (job.spec.data == nullptr || data_.coherence().losses().size() == 0) {
        return true;
    }
    for (const Span& span : job.waiting) {
        job.lost_input = data_.loss_of(footprints_of(job.spec, span.begin, span.end));
        if (job.lost_input) {
            conclude(job, Outcome::input_lost);
            return false;
        }
    }
    return true;
}

void JobTracker::check_all_inputs() {
    // Listed first, since a job that fails leaves the table.
    nofail::vector<std::shared_ptr<Job>> readers;
    for (const auto& [id, job] : jobs_) {
        if (job->spec.data != nullptr && job->route == Job::Route::on_demand && job->is_open()) {
            readers.push_back(job);
        }
    }
    for (const std::shared_ptr<Job>& job : readers) {
        check_inputs(*job);
    }
}

void JobTracker::end_hopeless_jobs() {
    for (auto next = placing_queue_.begin(); next != placing_queue_.end();) {
        const std::shared_ptr<Job> job = (next++)->second;
        if (costs_.is_hopeless(*job->lane)) {
            conclude(*job, Outcome::no_device);
        }
    }
    // Listed first, since a lane leaves the queue with its last job.
    nofail::vector<const Lane*> hopeless;
    for (const auto& [devices, lanes] : work_queue_.lanes()) {
        for (const Lane& lane : lanes) {
            if (costs_.is_hopeless(lane)) {
                hopeless.push_back(&lane);
            }
        }
    }
    for (const Lane* lane : hopeless) {
        while (!lane->levels.empty()) {
            conclude(*std::shared_ptr(lane->head()), Outcome::no_device);
        }
    }
}

bool JobTracker::has_unreported_failure() const {
    return failing_ > 0 || std::ranges::any_of(decisions_.endings, [](const Ending& ending) {
               return ending.outcome != Outcome::done;
           });
}

void JobTracker::check_invariants() const {
    std::size_t failing = 0;
    std::size_t waiting = 0;
    for (const auto& [id, job] : jobs_) {
        const bool waits = job->is_open() && !job->waiting.empty();
        const bool on_demand = job->route == Job::Route::on_demand;
        support::ensure(job->place.has_value() == (waits && on_demand) &&
                            job->placing_key.has_value() == (waits && !on_demand),
                        "an open job with waiting units is in the one queue of its route");
        support::ensure(job->is_open() ? waits || job->chunks_out > 0 : job->held > 0,
                        "a job has ended unless something can still happen to it");
        support::ensure(job->held <= job->chunks_out, "a held chunk is out");
        failing += !job->is_open() && job->route == Job::Route::issued ? 1U : 0U;
        waiting += waits ? 1 : 0;
    }
    support::ensure(failing == failing_ && waiting == work_queue_.size() + placing_queue_.size(),
                    "the counts of jobs follow the jobs");
}

} // namespace clsched::plan
