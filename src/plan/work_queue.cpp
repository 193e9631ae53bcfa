#include "plan/work_queue.hpp"

#include <algorithm>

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
        const bool returning = job->ticket != 0;
        job->place = level.jobs.insert(returning ? level.jobs.begin() : level.jobs.end(), job);
        job->ticket = returning ? job->ticket : ++tickets_;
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
    level->second.jobs.erase(place);
    if (level->second.jobs.empty()) {
        lane.levels.erase(level);
    }
    if (lane.levels.empty()) {
        std::erase(lanes_, &lane);
    }
}

bool WorkQueue::precedes(const Lane* a, const Lane* b) {
    const Job& first = *a->head();
    const Job& second = *b->head();
    return first.spec.priority != second.spec.priority ? first.spec.priority > second.spec.priority
                                                       : first.ticket < second.ticket;
}

} // namespace clsched::plan
