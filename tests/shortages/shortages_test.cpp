// Fails each allocation and each thread start of a mixed workload in turn.

#include "shortages/faults.hpp"
#include "support/folder.hpp"
#include "virtual/fixture.hpp"

namespace test {
namespace {

using namespace clsched;

/// It allocates nothing of its own while the host is short, and so keeps its findings for later.
class Workload {
public:
    explicit Workload(std::string trace) : options_{.trace = std::move(trace)} {}

    void run() {
        if (!attempt([&] { scheduler_.emplace(std::move(options_)); })) {
            return;
        }
        Scheduler& own = *scheduler_;
        const Range range = Range{count}.local(64);
        filled_ = attempt([&] {
            kept_ = own.buffer<std::uint32_t>(count);
            own.submit(range, set_(5, out(kept_)), {.devices = 0}).wait();
        });
        // Queued together, so that a call which fails does so among jobs that must go on.
        std::array<Job, 4> jobs;
        std::size_t submitted = 0;
        for (const auto& next : steps_) {
            if (!attempt([&] { jobs.at(submitted) = next(*this, range); })) {
                break;
            }
            ++submitted;
        }
        bool all_done = submitted == jobs.size();
        for (const Job& job : std::span(jobs).first(submitted)) {
            all_done &= attempt([&] { job.wait(); });
        }
        if (all_done && attempt([&] { stepped_.read(copy_); })) {
            wrong_ |=
                sum_ != (2 * count) + 1 || std::cmp_not_equal(std::ranges::count(copy_, 4U), count);
        }
        attempt([&] { stream(); });
        if (filled_ && attempt([&] { kept_.view(0, 64).read(std::span(copy_).first(64)); })) {
            wrong_ |= copy_.front() != 5;
        }
    }

    void end_scheduler() { scheduler_.reset(); }

    /// Once the host has all that it needs again.
    [[nodiscard]] testing::AssertionResult verdict() {
        if (wrong_) {
            return testing::AssertionFailure() << "a result is wrong";
        }
        if (unexpected_) {
            try {
                std::rethrow_exception(unexpected_);
            } catch (const std::exception& error) {
                return testing::AssertionFailure() << "it threw: " << error.what();
            }
        }
        if (scheduler_) {
            Numbers fresh(64, 1);
            scheduler_->submit(64, add_(1, inout(fresh))).wait();
            wrong_ = fresh != Numbers(64, 2);
        }
        return wrong_ || (filled_ && kept_.read() != Numbers(count, 5))
                   ? testing::AssertionFailure() << "a later result is wrong"
                   : testing::AssertionSuccess();
    }

    std::size_t errors = 0;

private:
    /// Large enough to be staged by the copy threads.
    static constexpr std::size_t count = 40 * 1024;

    /// False if it threw what a shortage may give.
    bool attempt(const auto& call) {
        try {
            call();
            return true;
        } catch (const Error& error) {
            const bool follows = error.code() == errc::data_lost && errors > 0;
            unexpected_ = error.code() == errc::out_of_memory || follows ? unexpected_
                                                                         : std::current_exception();
        } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch)
            // It comes from the headers' templates.
        }
        ++errors;
        return false;
    }

    void stream() {
        std::uint32_t made = 0;
        std::uint32_t seen = 0;
        using Item = std::array<std::uint32_t, 64>;
        scheduler_
            ->stream(
                [&] { return made < 3 ? std::optional(Item{made++}) : std::nullopt; },
                [&](Item& item) { return scheduler_->submit(item.size(), add_(1, inout(item))); },
                [&](const Item& item) { wrong_ |= item[0] != ++seen; })
            .wait();
        wrong_ |= seen != 3;
    }

    static inline const Program program{R"(
        kernel void set(uint value, global uint* x) { x[get_global_id(0)] = value; }
        kernel void add(uint value, global uint* x) { x[get_global_id(0)] += value; }
        kernel void both(global const uint* x, global uint* y, global uint* sum) {
            y[get_global_id(0)] += 2 * x[get_global_id(0)];
            atomic_add(sum, x[get_global_id(0)]);
        })"};
    const Kernel set_ = program.kernel("set");
    const Kernel add_ = program.kernel("add");
    const Kernel both_ = program.kernel("both");

    using Step = Job (*)(Workload&, const Range&);
    const std::array<Step, 4> steps_{
        [](Workload& own, const Range& range) {
            return own.scheduler_->parallel_for(
                range, own.add_(1, inout(own.x_)),
                {.label = "a label that is too long to be stored in place"});
        },
        [](Workload& own, const Range& range) {
            own.stepped_ = own.scheduler_->buffer<std::uint32_t>(count);
            return own.scheduler_->parallel_for(
                range,
                own.both_(in(own.x_), inout(own.stepped_), reduction(own.sum_, std::plus{}, 0)));
        },
        [](Workload& own, const Range&) {
            return own.scheduler_->submit(HostStep{[](auto sum) { ++sum[0]; }}(inout(own.sum_)));
        },
        [](Workload& own, const Range&) {
            const Job job = own.stepped_.checkpoint();
            job.on_done([](const Job&) {});
            return job;
        }};

    Options options_;
    Numbers x_ = Numbers(count, 1);
    Numbers copy_ = Numbers(count);
    std::uint32_t sum_ = 0;
    Buffer<std::uint32_t> kept_;
    Buffer<std::uint32_t> stepped_;
    std::optional<Scheduler> scheduler_;
    bool filled_ = false;

    bool wrong_ = false;
    std::exception_ptr unexpected_;
};

struct Shortages : OnVirtualGpus {
    /// The shortage begins at each request in turn. A lasting one ends before the scheduler does.
    /// To be quick it skips most allocations, unless SHORTAGE_STRIDE is 1.
    void sweep(Resource resource, bool lasts) {
        const std::size_t stride =
            resource == Resource::memory ? setting("SHORTAGE_STRIDE", lasts ? 23 : 5) : 1;
        const std::string trace = folder.write("run.json", "").string();
        vgpu::configure({{}, {.is_cpu = true}});
        // The first run also makes what a process makes once.
        std::size_t total = 0;
        for (int i = 0; i < 2; ++i) {
            Workload work(trace);
            run_short_of(resource, 0, 0);
            work.run();
            work.end_scheduler();
            total = end_shortage();
            ASSERT_TRUE(work.verdict());
            ASSERT_EQ(work.errors, 0U);
        }
        std::size_t errors = 0;
        for (std::size_t first = 0; first < total; first += stride) {
            Workload work(trace);
            run_short_of(resource, first, lasts ? SIZE_MAX : first + 1);
            work.run();
            if (!lasts) {
                work.end_scheduler();
            }
            end_shortage();
            ASSERT_TRUE(work.verdict()) << "at request " << first;
            errors += work.errors > 0 ? 1 : 0;
        }
        EXPECT_GT(errors, 0U);
        std::cout << total << " requests; " << errors << " runs with an error\n";
    }

    Folder folder;
};

TEST_F(Shortages, AnyOneAllocationMayFail) {
    sweep(Resource::memory, false);
}

TEST_F(Shortages, AllAllocationsFromAnyOneOnMayFail) {
    sweep(Resource::memory, true);
}

TEST_F(Shortages, AnyOneThreadMayFailToStart) {
    sweep(Resource::threads, false);
}

TEST_F(Shortages, AllThreadsFromAnyOneOnMayFailToStart) {
    sweep(Resource::threads, true);
}

} // namespace
} // namespace test
