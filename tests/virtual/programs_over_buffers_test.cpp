// Random programs, against the same programs run one job after another on the host.

#include "virtual/fixture.hpp"

#include <cstdlib>
#include <random>
#include <variant>

namespace test {
namespace {

using clsched::in, clsched::inout, clsched::out;

constexpr std::size_t block = 256;
constexpr std::size_t blocks = 32;

/// Part of one of the program's arrays.
struct Part {
    std::size_t array = 0;
    std::size_t first = 0;
    std::size_t count = 0;
};

class RandomProgram {
public:
    RandomProgram(clsched::Scheduler& scheduler, const Basics& kernels, std::mt19937& random)
        : scheduler_(scheduler), kernels_(kernels), random_(random) {
        for (std::size_t i = 0; i < 8; ++i) {
            Numbers& values = ideal_.emplace_back(block * blocks);
            std::ranges::generate(values, std::ref(random_));
            writers_.emplace_back(values.size(), SIZE_MAX);
            i < 6 ? arrays_.emplace_back(scheduler.buffer(values)) : arrays_.emplace_back(values);
        }
    }

    void add_job() {
        const std::size_t count = pick(3) == 0 ? block * blocks : block * (1 + pick(blocks));
        const Part to = part(pick(arrays_.size()), count);
        const Part from = part((to.array + 1 + pick(arrays_.size() - 1)) % arrays_.size(), count);
        std::visit([&](const auto& x, const auto& y) { add_job(x, y, from, to); }, view(from),
                   view(to));
    }

    void wait_for_the_last() { jobs_.back().wait(); }

    /// Only without faults.
    void check_one_element() {
        const Part one = part(pick(6), 1);
        EXPECT_EQ(read(one), Numbers{ideal_[one.array][one.first]}) << log_;
    }

    void cancel_one() {
        jobs_[jobs_.size() - 1 - pick(std::min<std::size_t>(jobs_.size(), 6))].cancel();
    }

    /// Nobody has heard of any failure before this, so no job that is done can have read a failed
    /// one's output. Returns how many jobs failed and blocks were lost.
    std::size_t check() {
        for (const clsched::Job& job : jobs_) {
            EXPECT_TRUE(eventually(
                [&] { return job.progress() == 1 || job.wait_for(std::chrono::milliseconds(1)); }));
        }
        std::size_t mishaps = 0;
        std::vector<bool> done;
        for (const clsched::Job& job : jobs_) {
            try {
                job.wait();
                done.push_back(true);
            } catch (const clsched::Error& error) {
                EXPECT_NE(error.code(), clsched::errc::invalid_argument) << error.what();
                log_ += "job " + std::to_string(done.size()) + " failed: " + error.what() + "\n";
                done.push_back(false);
                last_error = error.what();
                ++mishaps;
            }
        }
        for (std::size_t array = 0; array < arrays_.size(); ++array) {
            for (std::size_t first = 0; first < block * blocks; first += 4 * block) {
                const std::optional<Numbers> values = read({array, first, 4 * block});
                mishaps += values ? 0U : 1U;
                for (std::size_t i = 0; values && i < values->size(); ++i) {
                    const std::size_t writer = writers_[array][first + i];
                    if ((writer == SIZE_MAX || done[writer]) &&
                        (*values)[i] != ideal_[array][first + i]) {
                        ADD_FAILURE() << "array " << array << ", element " << first + i << " is "
                                      << (*values)[i] << ", not " << ideal_[array][first + i]
                                      << ", from job " << writer << "\n"
                                      << log_;
                        return mishaps;
                    }
                }
            }
        }
        return mishaps;
    }

    std::string last_error;

private:
    using Buffer = clsched::Buffer<std::uint32_t>;
    using View = std::variant<Buffer, std::span<std::uint32_t>>;

    std::size_t pick(std::size_t choices) { return random_() % choices; }

    /// Mostly on a block, and sometimes on any element.
    Part part(std::size_t array, std::size_t count) {
        const std::size_t first = pick((block * blocks) - count + 1);
        return {array, pick(4) == 0 ? first : first / block * block, count};
    }

    static std::string show(const Part& part) {
        return std::to_string(part.array) + "[" + std::to_string(part.first) + "]";
    }

    View view(const Part& part) {
        if (const auto* buffer = std::get_if<Buffer>(&arrays_[part.array])) {
            return buffer->view(part.first, part.count);
        }
        return std::span(std::get<Numbers>(arrays_[part.array])).subspan(part.first, part.count);
    }

    std::optional<Numbers> read(const Part& part) {
        const View own = view(part);
        if (const auto* span = std::get_if<std::span<std::uint32_t>>(&own)) {
            return Numbers(span->begin(), span->end());
        }
        try {
            return std::get<Buffer>(own).read();
        } catch (const clsched::Error& error) {
            EXPECT_EQ(error.code(), clsched::errc::data_lost) << error.what();
            last_error = error.what();
            return std::nullopt;
        }
    }

    template <class X, class Y>
    void add_job(const X& x, const Y& y, const Part& from, const Part& to) {
        const auto add = static_cast<std::uint32_t>(pick(100));
        const std::span<const std::uint32_t> a =
            std::span(ideal_[from.array]).subspan(from.first, from.count);
        const std::span<std::uint32_t> b = std::span(ideal_[to.array]).subspan(to.first, to.count);
        const auto run = [&](const clsched::Task& task, auto ideal) {
            for (std::size_t i = 0; i < b.size(); ++i) {
                b[i] = static_cast<std::uint32_t>(ideal(i));
            }
            std::fill_n(&writers_[to.array][to.first], to.count, jobs_.size());
            const clsched::Range range = clsched::Range{b.size()}.local(64);
            clsched::JobOptions options{.priority = static_cast<int>(pick(4) == 0)};
            options.devices =
                pick(6) == 0 ? clsched::Filter(pick(scheduler_.devices().size())) : options.devices;
            const bool whole = pick(2) == 0;
            log_ += whole ? ", whole\n" : ", split\n";
            jobs_.push_back(whole ? scheduler_.submit(range, task, options)
                                  : scheduler_.parallel_for(range, task, options));
        };
        const auto on_host = [](clsched::Chunk chunk, std::uint32_t own, auto source, auto target) {
            for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
                target[i] = advanced(source[i], own);
            }
        };
        const auto affine = [&](std::size_t i) { return advanced(a[i], add); };
        const std::size_t choice = pick(10);
        log_ += "job " + std::to_string(jobs_.size()) + ": kind " + std::to_string(choice) + ", " +
                std::to_string(to.count) + " from " + show(from) + " to " + show(to);
        switch (choice) {
        case 0: return run(kernels_.fill(add, out(y)), [&](std::size_t i) { return i + add; });
        case 1:
        case 2:
            return run(kernels_.advance(add, inout(y)),
                       [&](std::size_t i) { return advanced(b[i], add); });
        case 3:
            return run(kernels_.affine(add, in(x), out(y)).then(kernels_.advance(1, inout(y))),
                       [&](std::size_t i) { return advanced(affine(i)); });
        case 4:
            return run(kernels_.look_up(clsched::whole(x), a.size(), out(y)),
                       [&](std::size_t i) { return a[i * 7 % a.size()]; });
        case 5: return run(clsched::HostStep{on_host}(add, in(x), out(y)), affine);
        case 6: return run(kernels_.affine.with_twin(on_host)(add, in(x), out(y)), affine);
        case 7: {
            Numbers counts(b.size());
            for (const std::uint32_t value : a) {
                ++counts[value % counts.size()];
            }
            return run(kernels_.histogram(in(x), clsched::reduction(y, std::plus{}, 0), b.size()),
                       [&](std::size_t i) { return b[i] + counts[i]; });
        }
        default:
            return run(kernels_.blend(a.size(), in(x).halo(1), out(y)),
                       [&](std::size_t i) { return blended(a, i); });
        }
    }

    clsched::Scheduler& scheduler_;
    const Basics& kernels_;
    std::mt19937& random_;
    std::vector<std::variant<Buffer, Numbers>> arrays_;
    /// As if every job succeeded, and which job wrote each element last.
    std::vector<Numbers> ideal_;
    std::vector<std::vector<std::size_t>> writers_;
    std::vector<clsched::Job> jobs_;
    std::string log_;
};

struct RandomPrograms : OnVirtualGpus {
    /// PROGRAM_SEEDS=N runs more, from PROGRAM_SEED on.
    template <class Body>
    void for_each_seed(unsigned count, Body body) {
        run_seeds("PROGRAM", count, [&](unsigned seed, std::mt19937& random) {
            std::vector<Gpu> gpus(1 + (random() % 4));
            for (Gpu& gpu : gpus) {
                gpu.is_cpu = random() % 5 == 0;
                gpu.items_per_second = 4e6 * static_cast<double>(1 + (random() % 4));
                gpu.link_bytes_per_second = random() % 2 == 0 ? 2e8 : vgpu::unlimited;
            }
            // The buffers are six times the smaller limit's half, and a task needs up to four.
            limit = random() % 3 == 0 ? 0 : (140 + (random() % 60)) * 1024;
            // A watchdog turns the short path off.
            start_built(gpus, {.exec_queues = 1 + static_cast<int>(random() % 2),
                               .hang_timeout = std::chrono::seconds(seed % 2 * 100),
                               .memory_limit = limit});
            body(random);
            for (std::size_t device = 0;
                 device < gpus.size() && limit > 0 && vgpu::statistics(device).faults == 0;
                 ++device) {
                EXPECT_LE(vgpu::statistics(device).peak_memory, limit);
            }
        });
    }

    std::uint64_t limit = 0;
};

TEST_F(RandomPrograms, GiveTheSequentialResultWithEviction) {
    for_each_seed(6, [&](std::mt19937& random) {
        RandomProgram own(*scheduler, *this, random);
        for (int i = 0; i < 200; ++i) {
            own.add_job();
        }
        EXPECT_EQ(own.check(), 0U) << own.last_error;
    });
}

TEST_F(RandomPrograms, GiveItWhenTheyKeepWaiting) {
    for_each_seed(4, [&](std::mt19937& random) {
        RandomProgram own(*scheduler, *this, random);
        for (int i = 0; i < 200; ++i) {
            own.add_job();
            if (const auto habit = random() % 4; habit > 0) {
                habit == 1 ? own.check_one_element() : own.wait_for_the_last();
            }
        }
        EXPECT_EQ(own.check(), 0U) << own.last_error;
    });
}

TEST_F(RandomPrograms, GiveItOrSayThatDataIsLostWithFaultsAndCancels) {
    std::size_t mishaps = 0;
    for_each_seed(6, [&](std::mt19937& random) {
        for (int round = 0; round < 4; ++round) {
            RandomProgram own(*scheduler, *this, random);
            const bool shortage = random() % 3 == 0;
            vgpu::inject({.device = random() % scheduler->devices().size(),
                          .stage = static_cast<Stage>(random() % 3),
                          .trouble = random() % 2 == 0 ? Trouble::refusal : Trouble::failure,
                          .after = random() % 40,
                          .error = shortage ? -4 : -5,
                          .followers = random() % 2 == 0 ? vgpu::Followers::fail
                                                         : vgpu::Followers::run_anyway});
            for (int i = 0; i < 60; ++i) {
                own.add_job();
                if (random() % 8 == 0) {
                    std::this_thread::sleep_for(std::chrono::milliseconds(4));
                }
                if (random() % 50 == 0) {
                    own.cancel_one();
                }
            }
            mishaps += own.check();
            vgpu::heal();
        }
    });
    EXPECT_GT(mishaps, 0U);
}

} // namespace
} // namespace test
