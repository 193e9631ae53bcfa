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

    /// Leaves out the candidates that would add less than their exchanges cost.
    explicit Partition(nofail::vector<Candidate> candidates);

    /// Whether it has considered the device, and has not left out a GPU that now proves far better.
    /// `part` is the device's part of all the devices' speed.
    [[nodiscard]] bool has_judged(DeviceId device, double part) const;
    /// One for each member, perhaps empty.
    [[nodiscard]] nofail::vector<Share> shares(std::uint64_t units) const;

    void record(DeviceId device, const Sample& sample);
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

    static nofail::vector<Share> shares(const nofail::vector<Member>& members, std::uint64_t units);
    [[nodiscard]] Seconds time_with(const nofail::vector<Member>& members,
                                    std::uint64_t units) const;

    nofail::vector<Member> members_;
    /// With rates that add up to one.
    nofail::vector<Candidate> considered_;
};

} // namespace clsched::plan
