#pragma once

// The engine's tables with no engine, threads or drivers. A test plays the devices.

#include "runtime/core.hpp"
#include "runtime/tables/job_errors.hpp"
#include "support/common.hpp"
#include "work/access.hpp"
#include "work/footprints.hpp"

#include <deque>

namespace clsched::runtime {

inline constexpr plan::DeviceId first_gpu{0};
inline constexpr plan::DeviceId second_gpu{1};

/// Keeps what it is told.
struct ListWorker final : device::Worker {
    void start() override {}
    void build(work::ProgramId program, std::shared_ptr<const work::Source> /*source*/,
               const device::Variant& /*variant*/) override {
        builds.push_back(program);
    }
    void run(std::shared_ptr<device::Batch> batch) override { batches.push_back(std::move(batch)); }
    void run(std::shared_ptr<device::Command> command) override {
        commands.push_back(std::move(command));
    }
    void wake() override {}
    void feed() override {}
    void adopt(const plan::Allocation& /*allocation*/,
               std::shared_ptr<device::DeviceBuffer> /*buffer*/) override {}
    void feed_until(const std::function<bool()>& /*is_over*/, plan::Seconds /*deadline*/) override {
    }
    void forget(work::TaskId /*active*/) override {}
    void forget(work::ProgramId /*program*/) override { ++programs_forgotten; }
    void stop(plan::Seconds /*deadline*/) override { stopped = true; }
    void join(plan::Seconds /*deadline*/) override {}
    [[nodiscard]] std::shared_ptr<const device::Context> context() const override {
        return nullptr;
    }
    [[nodiscard]] plan::Seconds last_progress() const override { return 0; }
    [[nodiscard]] plan::Seconds preparing_since() const override { return plan::never; }
    [[nodiscard]] bool is_setting_up() const override { return false; }
    [[nodiscard]] bool stuck() const override { return in_driver; }
    [[nodiscard]] bool finished() const override { return false; }

    std::vector<work::ProgramId> builds;
    std::deque<std::shared_ptr<device::Batch>> batches;
    std::deque<std::shared_ptr<device::Command>> commands;
    std::size_t programs_forgotten = 0;
    bool stopped = false;
    bool in_driver = false;
};

inline constexpr const char* add_source =
    "kernel void add(uint n, global uint* x) { x[get_global_id(0)] += n; }";

inline work::SignaturePtr add_signature(std::string variable = "") {
    const work::DeviceType type = work::builtin_type("uint").value_or(work::DeviceType{});
    return std::make_shared<work::Signature>(work::Signature{
        "add",
        {{"n", "uint", work::Space::value, type}, {"x", "uint*", work::Space::global, type}},
        {},
        256,
        false,
        std::move(variable)});
}

class WithCore : public testing::Test {
protected:
    using Job = std::shared_ptr<JobRecord>;

    WithCore() {
        scheduler->devices.resize(2);
        core.devices.open(first_gpu, false);
        core.devices.open(second_gpu, false);
    }

    static std::shared_ptr<Configuration> two_gpus() {
        const auto two = std::make_shared<Configuration>();
        for (std::size_t i = 0; i < 2; ++i) {
            device::DeviceProperties& gpu = two->devices.emplace_back();
            gpu.info.index = i;
            gpu.info.type = DeviceType::gpu;
            gpu.largest_allocation = gpu.info.memory_bytes = 1024 * mib;
        }
        two->limits = {256, 1024 * mib};
        return two;
    }

    /// Ends a transaction as the engine would, but leaves the calls to be bound in `bindings`.
    void finish() {
        core.run_to_fixpoint();
        Effects effects = std::exchange(core.effects, {});
        std::ranges::for_each(effects.ended, detail::JobState::announce);
        bindings.insert(bindings.end(), effects.bindings.begin(), effects.bindings.end());
        core.planner.check_invariants();
        core.graph.check_invariants();
    }

    void bind_pending() {
        for (PendingBinding& binding : std::exchange(bindings, {})) {
            try {
                binding.bound = plans.bind(binding.job->call(), binding.kernels);
            } catch (const Error&) {
                binding.error = current_error_for(*binding.job);
            }
            core.jobs.on_bound(binding);
        }
        finish();
    }

    Submission prepare(Task task) {
        Submission submission;
        submission.footprints = work::footprints_of(numbers.size(), detail::Access::steps(task));
        submission.phases = work::divide(task, false);
        submission.job =
            std::make_shared<JobRecord>(plan::JobId{++count}, scheduler, std::move(task));
        submission.job->range = numbers.size();
        submission.bound = plans.try_bind({numbers.size(), submission.phases.front().steps});
        return submission;
    }

    Job submit(Task task, const Filter& filter = "0") {
        Submission submission = prepare(std::move(task));
        core.jobs.add(submission, filter);
        finish();
        return submission.job;
    }

    /// Answers all of the device's requests for builds.
    void build_on(plan::DeviceId device,
                  const ProgramRecord::OnDevice& result = {
                      true, work::Signatures{{"add", add_signature()}}, {}}) {
        for (const work::ProgramId program : std::exchange(worker(device).builds, {})) {
            core.builds.on_build(device, program, result);
        }
        finish();
    }

    /// A job that has been sent to a device, or waits for a Buffer to be.
    Job start(Task task, const Filter& filter = "0") {
        Job job = submit(std::move(task), filter);
        build_on(first_gpu);
        build_on(second_gpu);
        bind_pending();
        return job;
    }

    void complete_on(plan::DeviceId device) {
        const std::shared_ptr<device::Batch> batch = worker(device).batches.at(0);
        worker(device).batches.pop_front();
        core.batches.claim(*batch, plan::Hold::secured);
        core.batches.accept({batch->id, true});
        finish();
    }

    void retire(plan::DeviceId device) {
        device::Fault fault;
        fault.reason = "it caught fire";
        core.health.retire(device, fault);
        finish();
    }

    ListWorker& worker(plan::DeviceId device) { return *workers[device].back(); }

    test::Numbers numbers = test::Numbers(64);
    Kernel add = Program(add_source).kernel("add");
    std::uint64_t count = 0;
    /// All generations of each device.
    plan::PerDevice<std::vector<std::shared_ptr<ListWorker>>> workers = decltype(workers)(2);
    bool can_start_workers = true;
    std::vector<PendingBinding> bindings;

    std::shared_ptr<Configuration> configuration = two_gpus();
    std::shared_ptr<SchedulerState> scheduler = std::make_shared<SchedulerState>();
    PlanCache plans{configuration->limits};
    Core core{configuration, *scheduler, [this](plan::DeviceId device, std::uint64_t, bool) {
                  if (!can_start_workers) {
                      throw std::bad_alloc();
                  }
                  return workers[device].emplace_back(std::make_shared<ListWorker>());
              }};
};

} // namespace clsched::runtime
