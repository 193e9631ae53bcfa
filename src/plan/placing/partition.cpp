#include "plan/placing/partition.hpp"

#include "support/tuning.hpp"

#include <algorithm>
#include <cmath>

namespace clsched::plan {

Partition::Partition(nofail::vector<Candidate> candidates, const Costs& costs) {
    std::ranges::sort(candidates, {},
                      [](const Candidate& own) { return std::pair(-own.rate, own.device); });
    const Candidate fastest = candidates.front();
    const bool short_job = 1 / fastest.rate < 2 * tuning::least_saving;
    double all = 0;
    double total = 0;
    for (const Candidate& candidate : candidates) {
        all += candidate.rate;
        const bool worthwhile = candidate.on_host_cores && !fastest.on_host_cores
                                    ? candidate.rate >= tuning::least_contribution_from_host * total
                                    : candidate.rate >= tuning::least_contribution * fastest.rate;
        if (total == 0 ||
            (worthwhile && !short_job &&
             (1 / fastest.rate) - (1 / (total + candidate.rate)) > tuning::least_saving)) {
            members_.push_back({candidate.device, candidate.rate});
            total += candidate.rate;
        }
    }
    std::ranges::sort(members_, {}, &Member::device);
    considered_ = std::move(candidates);
    for (Candidate& candidate : considered_) {
        candidate.rate /= all;
    }
    if (members_.size() > 1) {
        other_members_ = {{fastest.device, 1}};
        if (gain_of_sharing(costs) < 0) {
            members_.swap(other_members_);
        }
    }
}

Seconds Partition::gain_of_sharing(const Costs& costs) const {
    const nofail::vector<Member>& all = members_.size() > 1 ? members_ : other_members_;
    double total = 0;
    for (const Member& member : all) {
        total += member.weight;
    }
    const auto [least, most] = std::ranges::minmax(all, {}, &Member::weight);
    // The largest share goes down, and then all but the smallest goes up.
    const double journeys = 1 + ((most.weight - least.weight) / total);
    const Seconds shared =
        std::max(costs.alone * most.weight / total, costs.halos) + (journeys * costs.gathered);
    return costs.alone - (tuning::gain_for_shift * shared);
}

void Partition::weigh(const Costs& costs) {
    const Seconds gain = gain_of_sharing(costs);
    regret_ = std::max(regret_ + (members_.size() > 1 ? -gain : gain), 0.0);
    if (regret_ > 2 * costs.data) {
        members_.swap(other_members_);
        regret_ = 0;
    }
}

bool Partition::has_judged(DeviceId device, double part) const {
    const auto judged = std::ranges::find(considered_, device, &Candidate::device);
    return judged != considered_.end() &&
           (part <= tuning::misjudgement * judged->rate || judged->on_host_cores ||
            std::ranges::find(members_, device, &Member::device) != members_.end());
}

Partition::Shares Partition::shares(std::uint64_t units) const {
    return shares(members_, units);
}

Partition::Shares Partition::shares(const nofail::vector<Member>& members, std::uint64_t units) {
    double total = 0;
    for (const Member& member : members) {
        total += member.weight;
    }
    Shares shares;
    double so_far = 0;
    std::uint64_t begin = 0;
    for (const Member& member : members) {
        so_far += member.weight;
        const double cut = std::round(so_far / total * static_cast<double>(units));
        const bool last = &member == &members.back() || cut >= static_cast<double>(units);
        shares.push_back({member.device, begin, last ? units : static_cast<std::uint64_t>(cut)});
        begin = shares.back().end;
    }
    return shares;
}

void Partition::record(DeviceId device, const Sample& sample) {
    if (const auto member = std::ranges::find(members_, device, &Member::device);
        member != members_.end()) {
        member->items += sample.items;
        member->time += sample.service;
        member->batches += 1;
    }
}

Seconds Partition::time_with(const nofail::vector<Member>& members, std::uint64_t units) const {
    Seconds longest = 0;
    auto member = members_.begin();
    for (const Share& share : shares(members, units)) {
        longest =
            std::max(longest, static_cast<double>(share.end - share.begin) / (member++)->rate());
    }
    return longest;
}

void Partition::review(std::uint64_t units) {
    if (members_.size() == 1) {
        return;
    }
    Seconds longest = 0;
    auto member = members_.begin();
    for (const Share& share : shares(units)) {
        if (share.end > share.begin && member->batches < tuning::batches_for_review) {
            return;
        }
        longest = std::max(longest, (member++)->time);
    }
    if (longest < tuning::time_for_review) {
        return;
    }
    // One that has never had a share leaves. One that has lost its share keeps its last speed.
    std::erase_if(members_, [](const Member& idle) { return !(idle.time > 0); });
    if (members_.size() == 1) {
        other_members_.clear();
    }
    nofail::vector<Member> better = members_;
    for (Member& own : better) {
        own.weight = own.rate();
    }
    const bool shift =
        time_with(members_, units) > tuning::gain_for_shift * time_with(better, units);
    const double decay = shift ? tuning::decay_after_shift : tuning::decay_after_review;
    if (shift) {
        members_ = std::move(better);
    }
    for (Member& own : members_) {
        const double kept = own.batches == 0 ? 1 : decay;
        own.items *= kept;
        own.time *= kept;
        own.batches = 0;
    }
}

} // namespace clsched::plan
