#include "plan/balancing/work_queue.hpp"

#include <algorithm>
#include <tuple>

namespace clsched::plan {

void WorkQueue::update(const std::shared_ptr<Job>& job) {
    if (job->waiting.empty() || job->outcome) {
        remove(*job);
        return;
    }
    Lane& lane = *job->lane;
    if (lane.levels.empty()) {
        lanes_.push_back(&lane);
    }
    Lane::Level& level = lane.levels[job->spec.priority];
    if (!job->place) {
        // A job that comes back with a chunk to redo has already waited its turn.
        if (job->ticket == 0) {
            job->ticket = ++tickets_;
            job->turn = clock_;
        }
        job->place = level.jobs.emplace_hint(level.jobs.end(), job->turn, job);
        ++size_;
    }
    double items = 0;
    for (const Span& span : job->waiting) {
        items += job->items(span.units());
    }
    level.items += items - std::exchange(job->queued_items, items);
}

void WorkQueue::remove(Job& job) {
    if (!job.place) {
        return;
    }
    Lane& lane = *job.lane;
    const auto level = lane.levels.find(job.spec.priority);
    level->second.items -= std::exchange(job.queued_items, 0);
    const auto place = *job.place;
    job.place.reset();
    --size_;
    level->second.jobs.erase(place);
    if (level->second.jobs.empty()) {
        lane.levels.erase(level);
    }
    if (lane.levels.empty()) {
        std::erase(lanes_, &lane);
    }
}

Seconds WorkQueue::advance(Seconds turn, Seconds time, std::size_t sharers) {
    // A job that could not run for a while keeps little credit for it.
    constexpr Seconds most_credit = 0.05;
    clock_ = std::max(clock_, turn);
    const Seconds next = std::max(turn, clock_ - most_credit) + time;
    clock_ += time / static_cast<double>(sharers);
    return next;
}

void WorkQueue::charge(const std::shared_ptr<Job>& job, Seconds time) {
    const Seconds turn = advance(job->turn, time, std::max<std::size_t>(size_, 1));
    if (job->place) {
        Lane::Jobs& jobs = job->lane->levels.at(job->spec.priority).jobs;
        auto node = jobs.extract(*job->place);
        node.key() = job->turn = turn;
        job->place = jobs.insert(std::move(node));
    }
}

bool WorkQueue::precedes(const Lane* a, const Lane* b) {
    const Job& first = *a->head();
    const Job& second = *b->head();
    return std::tie(second.spec.priority, first.turn, first.ticket) <
           std::tie(first.spec.priority, second.turn, second.ticket);
}

} // namespace clsched::plan
