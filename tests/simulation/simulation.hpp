#pragma once

// Drives the planner alone, in simulated time. Each device is a pipeline of three stages.

#include "plan/planner.hpp"
#include "region/access_map.hpp"

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <variant>
#include <vector>

namespace sim {

using clsched::plan::never;
using clsched::plan::Seconds;

struct Device {
    double items_per_second = 1e6;
    /// In each direction.
    double link_items_per_second = never;
    /// Added to each stage of each batch.
    Seconds latency = 10e-6;
    Seconds slows_at = never;
    double slowdown = 1;
    /// The batch with this number takes `spike` longer.
    std::size_t spike_at = 0;
    Seconds spike = 0;
    bool on_host_cores = false;
    bool pauses_between_chunks = false;
    /// In a job with shared arrays: before the device's first chunk, and after each.
    Seconds shared_upload = 0;
    Seconds shared_search = 0;
};

struct Tally {
    double items = 0;
    std::size_t batches = 0;
    /// Batches that lost a race.
    std::size_t wasted = 0;
    /// Of buffers.
    double items_uploaded = 0;
    Seconds longest_kernel = 0;
};

class Simulation {
public:
    explicit Simulation(std::vector<Device> devices);

    /// A job that is cut into `units`, or with one unit runs whole.
    clsched::plan::JobId add(clsched::plan::Shape shape, int priority = 0);
    /// Jobs that each write all of a new Buffer, which has a number for each item. They update it
    /// in place, unless they go back and forth between two: if the shape has a halo, or if each
    /// chunk `gathers` from all of the other.
    void add_chain(clsched::plan::Shape shape, std::size_t jobs, bool gathers = false);
    /// Until `jobs` jobs have ended, or all of them, or for `limit`. Returns how long that took.
    Seconds run(Seconds limit = never, std::size_t jobs = SIZE_MAX);

    /// What units [begin, end) of a job count as, in units. Empty for their number.
    std::function<double(double begin, double end)> cost;

    std::vector<Tally> tallies;
    /// In the order of their ends.
    std::vector<clsched::plan::JobId> ended;
    /// How often the planner was consulted.
    std::size_t decisions = 0;

private:
    struct Stages {
        Seconds upload = 0;
        Seconds kernel = 0;
        Seconds download = 0;
        Seconds buffer_upload = 0;
        Seconds buffer_download = 0;
    };

    struct Link final : clsched::plan::DataMap {
        void add_footprints(std::uint64_t first_unit, std::uint64_t end_unit,
                            clsched::plan::Footprints& footprints) const override;

        std::vector<clsched::region::AccessMap> arrays;
    };

    struct Chain {
        /// For its even jobs, and its odd ones.
        std::array<Link, 2> links;
        clsched::plan::JobSpec spec;
        std::size_t unsent = 0;
        std::size_t unfinished = 0;
        bool last_is_issued = false;
    };

    struct RunningCommand {
        clsched::plan::Command command;
        Seconds started = 0;
    };

    clsched::plan::JobId enqueue(const clsched::plan::JobSpec& spec);
    bool extend_chains();
    void dispatch();
    void start(clsched::plan::Assignment assignment);
    void start(const clsched::plan::Command& command);
    void finish(const clsched::plan::Assignment& assignment);
    void finish(const RunningCommand& running);
    [[nodiscard]] double items_of(const clsched::plan::Piece& piece) const;

    std::vector<Device> devices_;
    std::vector<Stages> free_at_;
    clsched::plan::Planner planner_;
    const clsched::plan::DeviceSet* all_ = nullptr;
    std::vector<double> items_per_unit_;
    /// For each job with shared arrays, the devices that have them.
    std::map<clsched::plan::JobId, std::set<clsched::plan::DeviceId>> sharers_;
    std::size_t job_count_ = 0;
    std::uint64_t buffer_count_ = 0;
    std::deque<Chain> chains_;
    std::map<clsched::plan::JobId, Chain*> chain_of_;
    std::multimap<Seconds, std::variant<clsched::plan::Assignment, RunningCommand>> running_;
    Seconds now_ = 0;
    Seconds review_at_ = never;
};

} // namespace sim
