#pragma once

#include "plan/state.hpp"
#include "support/nofail.hpp"

#include <boost/intrusive/set.hpp>

namespace clsched::plan {

/// The shared queue. Jobs wait in lanes, so a device that cannot run one job skips its whole lane,
/// and no operation looks at more than the head of each.
class WorkQueue {
public:
    struct ByRank {
        bool operator()(const Lane& a, const Lane& b) const { return *a.rank < *b.rank; }
    };
    using Lanes = boost::intrusive::multiset<Lane, boost::intrusive::compare<ByRank>>;

    /// Files the job under its lane, or takes it out, to match what it has waiting.
    void update(const std::shared_ptr<Job>& job);
    void remove(Job& job);
    /// The job has been given this much of a device's time, so others come first for a while.
    void charge(const std::shared_ptr<Job>& job, Seconds time);

    /// Placed batches are not in the queue, but take their turns like one job.
    void charge_placed(Seconds time) { placed_turn_ = advance(placed_turn_, time, size_ + 1); }
    [[nodiscard]] bool placed_precede(int priority, const Job& job) const {
        return priority != job.spec.priority ? priority > job.spec.priority
                                             : placed_turn_ <= job.turn;
    }

    /// The lanes that hold jobs, for each set of devices, in the order in which to serve them.
    [[nodiscard]] const nofail::map<const DeviceSet*, Lanes>& lanes() const { return lanes_; }
    /// The job that goes next, or null.
    [[nodiscard]] const Job* head() const;
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    Seconds advance(Seconds turn, Seconds time, std::size_t sharers);
    void rerank(Lane& lane);

    nofail::map<const DeviceSet*, Lanes> lanes_;
    std::uint64_t tickets_ = 0;
    std::size_t size_ = 0;
    /// What each waiting job would have had by now if the devices were shared perfectly.
    Seconds clock_ = 0;
    Seconds placed_turn_ = 0;
};

} // namespace clsched::plan
