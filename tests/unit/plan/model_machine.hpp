#pragma once

// Stands in for the runtime and the devices, in an order of events that a seed decides. Each device
// has memory of its own, in which its commands and batches really move and compute numbers.

#include "plan/order/task_graph.hpp"
#include "plan/planner.hpp"
#include "region/access_map.hpp"

#include <deque>
#include <map>
#include <optional>
#include <random>
#include <vector>

namespace model {

namespace plan = clsched::plan;
using Cells = std::vector<std::uint64_t>;

inline constexpr std::uint64_t cell_bytes = 4096;

/// A call's cells of a Buffer, from `first` on.
struct View {
    std::size_t buffer = 0;
    std::uint64_t first = 0;
};

/// Each cell of `to` becomes a hash of the job's number, and of the cells that it reads.
struct Call {
    std::uint64_t count = 1;
    std::optional<View> from = std::nullopt;
    std::optional<View> to = std::nullopt;
    std::uint64_t halo = 0;
    /// It also reads `to`.
    bool in_place = false;
    bool split = false;
    bool on_host = false;
    int priority = 0;
};

/// How often each kind of trouble strikes, of the events that it could strike.
struct Faults {
    double lost_device = 0;
    double given_back = 0;
    /// A launch is refused, perhaps after others of its batch have run, or after it has begun.
    double refused = 0;
    double no_memory = 0;
    double cancel = 0;
};

class Machine {
public:
    struct Job final : plan::DataMap {
        void add_footprints(std::uint64_t first_unit, std::uint64_t end_unit,
                            plan::Footprints& footprints) const override;

        Call call;
        std::vector<clsched::region::AccessMap> arrays;
        plan::JobSpec spec;
        /// What `from` and `to` hold before it, if all jobs run in order and succeed.
        Cells from_before;
        Cells to_before;
        bool planned = false;
        /// An input is lost, so it fails whatever the planner says.
        bool fails = false;
        std::optional<plan::Outcome> outcome;
        /// For each unit.
        std::vector<unsigned> commits;
        bool has_committed_a_wrong_result = false;
        std::uint64_t bytes_up = 0;
        std::vector<std::uint64_t> units_by_device;
    };

    /// `memory` is each device's, in cells.
    Machine(std::size_t devices, std::uint64_t memory, unsigned seed);

    std::size_t add_buffer(std::uint64_t cells);
    const Job& submit(const Call& call);
    /// Lets one thing happen, and checks all invariants. False if nothing is left to happen.
    bool step();
    /// Throws `std::logic_error` if a job is left that will never end.
    void finish();
    /// Throws `std::logic_error` unless that leaves every device empty.
    void drop_buffers();

    [[nodiscard]] const std::deque<Job>& jobs() const { return jobs_; }

    Faults faults;
    /// How often each of the planner's ways to recover has been taken.
    std::map<std::string, unsigned> paths;

private:
    struct Memory {
        plan::Region region;
        Cells cells;
    };

    /// A batch that has run and has been claimed, with whether each piece saw the right inputs.
    struct Computed {
        plan::Assignment assignment;
        std::vector<bool> won;
        std::vector<bool> right;
    };

    struct Device {
        bool up = true;
        std::deque<plan::Assignment> batches;
        std::vector<plan::Command> commands;
        std::map<plan::AllocationId, Memory> memory;
        std::uint64_t broken_epoch = 0;

        [[nodiscard]] bool holds_back(const plan::Command& command) const {
            return std::ranges::any_of(
                batches, [&](const auto& own) { return own.batch == command.writer; });
        }
    };

    bool chance(double probability);
    std::size_t pick(std::size_t count) { return random_() % count; }
    void dispatch();
    void on_notice(const plan::Notice& notice);
    void end(plan::JobId id, plan::Outcome outcome);
    void cancel(plan::JobId id);

    void run_command(plan::DeviceId id);
    void run_batch(plan::DeviceId id);
    void refuse(const plan::Assignment& batch, std::size_t position);
    bool compute(const plan::Assignment& batch, std::size_t position, bool breaks_off);
    std::uint64_t& cell(const plan::Assignment& batch, std::size_t allocation, View view,
                        std::uint64_t index);
    void deliver();
    void lose(plan::DeviceId id);
    void rejoin(plan::DeviceId id);

    std::mt19937 random_;
    std::uint64_t memory_;
    plan::Planner planner_;
    plan::TaskGraph graph_;
    /// The last is a host thread.
    plan::PerDevice<Device> devices_;
    const plan::DeviceSet* on_devices_ = nullptr;
    const plan::DeviceSet* on_host_ = nullptr;
    std::vector<Cells> host_;
    std::vector<Cells> reference_;
    std::size_t freed_ = 0;
    std::deque<Job> jobs_;
    std::vector<Computed> computed_;
    plan::Seconds now_ = 0;
};

} // namespace model
