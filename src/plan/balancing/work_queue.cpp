#include "plan/balancing/work_queue.hpp"

#include <algorithm>

namespace clsched::plan {

void WorkQueue::update(const std::shared_ptr<Job>& job) {
    if (job->waiting.empty() || !job->is_open()) {
        remove(*job);
        return;
    }
    Lane& lane = *job->lane;

    Lane::Level& level = lane.levels[job->spec.priority];
    if (!job->place) {
        // A job that comes back with a chunk to redo has already waited its turn.
        if (job->ticket == 0) {
            job->ticket = ++tickets_;
            job->turn = clock_;
        }
        job->place = level.jobs.emplace_hint(level.jobs.end(), job->turn, job);
        ++size_;
        rerank(lane);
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
    rerank(lane);
}

/// Moves the lane to where its head belongs, or takes it out if it has none.
void WorkQueue::rerank(Lane& lane) {
    std::optional<Lane::Rank> rank;
    if (!lane.levels.empty()) {
        const Job& first = *lane.head();
        rank = {-std::int64_t{first.spec.priority}, first.turn, first.ticket};
    }
    if (rank == lane.rank) {
        return;
    }
    Lanes& lanes = lanes_[lane.devices];
    if (lane.rank) {
        lanes.erase(lanes.iterator_to(lane));
    }
    lane.rank = rank;
    if (rank) {
        lanes.insert(lane);
    }
}

Seconds WorkQueue::advance(Seconds turn, Seconds time, std::size_t sharers) {

    clock_ = std::max(clock_, turn);
    const Seconds next = std::max(turn, clock_ - tuning::most_credit) + time;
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
        rerank(*job->lane);
    }
}

const Job* WorkQueue::head() const {
    const Lane* first = nullptr;
    for (const auto& [devices, lanes] : lanes_) {
        if (!lanes.empty() && (first == nullptr || ByRank{}(*lanes.begin(), *first))) {
            first = &*lanes.begin();
        }
    }
    return first == nullptr ? nullptr : first->head().get();
}

} // namespace clsched::plan
