#pragma once

#include "plan/cost/speed.hpp"
#include "plan/ids.hpp"
#include "support/nofail.hpp"

#include <cstdint>

namespace clsched::plan {

/// How the ranges of jobs over the same buffers are shared out, so that each device meets the same
/// part of them every time. It learns from those jobs, and shifts only when that clearly pays.
class Partition {
public:
    struct Candidate {
        DeviceId device{};
        /// Jobs a second, if it ran them alone.
        double rate = 0;
        bool on_host_cores = false;
    };

    struct Share {
        DeviceId device{};
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
    };

    using Shares = nofail::small_vector<Share, 4>;

    /// A job's times that decide whether to share it out at all.
    struct Costs {
        /// On the fastest device alone.
        Seconds alone = 0;
        /// For its halos to go from one device to another, which the interiors can hide.
        Seconds halos = 0;
        /// For what every chunk reads, and the last job wrote, to cross a link once.
        Seconds gathered = 0;
        /// For all of its data to do so.
        Seconds data = 0;
    };

    /// Leaves out the candidates that would add less than their exchanges cost.
    Partition(nofail::vector<Candidate> candidates, const Costs& costs);

    /// Whether it has considered the device, and has not left out a GPU that now proves far better.
    /// `part` is the device's part of all the devices' speed.
    [[nodiscard]] bool has_judged(DeviceId device, double part) const;
    [[nodiscard]] std::optional<DeviceId> sole_member() const {
        return members_.size() == 1 ? std::optional(members_.front().device) : std::nullopt;
    }
    /// One for each member, perhaps empty.
    [[nodiscard]] Shares shares(std::uint64_t units) const;

    void record(DeviceId device, const Sample& sample);
    /// Changes between all members and the fastest alone, once the jobs have lost more time than
    /// moving their data would take.
    void weigh(const Costs& costs);
    [[nodiscard]] DeviceId fastest() const { return considered_.front().device; }
    /// Whether `weigh` has a choice.
    [[nodiscard]] bool has_alternative() const { return !other_members_.empty(); }
    /// Moves the boundaries if the records say so.
    void review(std::uint64_t units);

    /// The widest halo that its jobs have had, as a part of the range.
    double halo = 0;
    /// It rests on a speed that is in doubt, so none of its buffers keeps it.
    bool retired = false;

private:
    struct Member {
        DeviceId device{};
        double weight = 0;
        double items = 0;
        Seconds time = 0;
        double batches = 0;

        [[nodiscard]] double rate() const { return items / time; }
    };

    static Shares shares(const nofail::vector<Member>& members, std::uint64_t units);
    [[nodiscard]] Seconds time_with(const nofail::vector<Member>& members,
                                    std::uint64_t units) const;

    [[nodiscard]] Seconds gain_of_sharing(const Costs& costs) const;

    nofail::vector<Member> members_;
    /// The fastest alone if there are several members, and the reverse.
    nofail::vector<Member> other_members_;
    Seconds regret_ = 0;
    /// The fastest first, with rates that add up to one.
    nofail::vector<Candidate> considered_;
};

} // namespace clsched::plan
