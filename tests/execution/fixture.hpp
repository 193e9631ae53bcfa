#pragma once

// The device layer's classes on the machine's first device, with the test as their worker.

#include "device/driver/discovery.hpp"
#include "device/execution/resources.hpp"
#include "kernels/basics.hpp"
#include "support/common.hpp"
#include "work/access.hpp"
#include "work/binding.hpp"

namespace clsched::device {

/// Lets every attempt that is not stale win, and keeps a line for each piece of news.
struct News final : Listener {
    void opened() override {}
    void built(work::ProgramId /*program*/, work::Signatures /*kernels*/,
               std::string /*warnings*/) override {}
    void build_failed(work::ProgramId /*program*/, std::string /*log*/,
                      bool /*may_pass*/) override {}
    std::exception_ptr run_user_code(const std::function<void()>& code) override {
        code();
        return nullptr;
    }
    void claim(Batch& batch, plan::Hold /*hold*/) override {
        for (Attempt& attempt : batch.attempts) {
            attempt.won = !attempt.stale();
        }
    }
    void delivered(const Batch& /*batch*/, bool whole) override {
        add(whole ? "delivered" : "skipped");
    }
    void gave_back(const Batch& /*batch*/) override { add("gave back"); }
    void refused(const Batch& /*batch*/, std::size_t position,
                 const Refusal& /*refusal*/) override {
        add("refused " + std::to_string(position));
    }
    void cut_short(const Batch& /*batch*/, std::size_t /*position*/,
                   const Refusal* /*refusal*/) override {
        add("cut short");
    }
    void command_ended(const Command& /*command*/, bool done) override {
        add(done ? "done" : "no memory");
    }
    void ran_out(std::uint64_t /*bytes_held*/) override { add("ran out"); }
    void failed(const Fault& fault) override { add(fault.reason); }

    void add(std::string line) {
        const std::scoped_lock lock(mutex);
        lines.push_back(std::move(line));
    }

    std::mutex mutex;
    std::vector<std::string> lines;
};

using Lines = std::vector<std::string>;

class OnADevice : public testing::Test {
protected:
    static constexpr std::uint64_t limit = 256 * mib;

    OnADevice() {
        resources.listener = news;
        resources.waker = Waker::make([] {});
    }
    ~OnADevice() override {
        resources.waker->disconnect();
        resources.settings.copiers->join(plan::never);
    }

    static Settings settings() {
        Settings own;
        own.memory_limit = limit;
        own.copiers = std::make_shared<support::Threads>("test", 2);
        return own;
    }

    /// Builds the task's program, and makes an attempt at each of these parts of the range.
    std::shared_ptr<Batch> batch_of(const Range& range, Task task,
                                    const std::vector<work::Interval>& parts) {
        const detail::Step& step = detail::Access::steps(task).at(0);
        const work::ProgramId id{resources.programs.size() + 1};
        const auto built = std::make_shared<BuiltProgram>(
            build(*context, *step.kernel->source, variant_for(step, range)));
        resources.programs[id] = built;
        const std::array targets{work::Target{id, built->kernels.at(step.kernel->name).signature}};
        const auto active = std::make_shared<work::ActiveTask>(
            work::bind(range, {&step, 1}, true, targets, {64, limit}));
        auto batch = std::make_shared<Batch>(parts.size());
        batch->budget = limit;
        for (std::size_t i = 0; i < parts.size(); ++i) {
            batch->attempts[i].active = active;
            batch->attempts[i].indices = parts[i];
            batch->attempts[i].piece = {{}, i, i + 1};
        }
        return batch;
    }

    Program program{kernels::basics};
    Kernel advance = program.kernel("advance");
    std::shared_ptr<News> news = std::make_shared<News>();
    std::shared_ptr<const Context> context =
        std::make_shared<Context>(discover().devices.at(0), std::make_shared<Ticket>());
    DeviceResources resources{context, settings()};
};

} // namespace clsched::device
