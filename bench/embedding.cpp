// A loop that alternates the application's own kernel with a job, on one adopted buffer.

#include "peers/opencl.hpp"
#include "timing.hpp"

#include <clsched/clsched.hpp>

#include <fmt/core.h>

#include <numeric>

namespace bench::embedding {
namespace {

using Words = std::vector<std::uint32_t>;

constexpr const char* source = R"(
    kernel void churn(uint rounds, uint add, global uint* x) {
        uint own = x[get_global_id(0)];
        for (uint i = 0; i < rounds; ++i) own = (own ^ (own >> 7)) * 3 + add;
        x[get_global_id(0)] = own;
    })";

enum class Way : std::uint8_t { plain, two_queues, by_events, by_waiting, on_the_cpu_too };

struct Work {
    const char* name;
    std::size_t items;
    std::uint32_t rounds;
};

class Loop {
public:
    Loop(std::size_t items, std::uint32_t rounds) : first_(items), rounds_(rounds) {
        std::iota(first_.begin(), first_.end(), 0U);
        scheduler_.build(program_);
        take();
    }

    void run(Way way, int turns) {
        std::vector<cl::Event> ended;
        for (int turn = 0; turn < turns; ++turn) {
            if (way == Way::plain) {
                launch(own_);
                launch(other_);
            } else if (way == Way::two_queues) {
                std::vector<cl::Event> before(1);
                launch(own_, &ended, before.data());
                peer_.queue.flush();
                ended.resize(1);
                second_.enqueueNDRangeKernel(other_, cl::NullRange, first_.size(), cl::NullRange,
                                             &before, ended.data());
                second_.flush();
            } else if (way == Way::by_waiting) {
                launch(own_);
                peer_.queue.finish();
                submit({}).wait();
            } else {
                cl::Event before;
                launch(own_, &ended, &before);
                const bool is_away = way == Way::on_the_cpu_too && turn % 2 == 1;
                const clsched::Job job =
                    submit({.devices = is_away ? clsched::Filter("cpu") : "", .after = {before}});
                ended = {cl::Event(job.event(peer_.context))};
            }
        }
        scheduler_.wait_all();
        second_.finish();
        peer_.queue.finish();
    }

    /// Returns the result, and restores the data.
    Words take() {
        Words result(first_.size());
        peer_.queue.enqueueReadBuffer(memory_, CL_TRUE, 0, 4 * result.size(), result.data());
        peer_.queue.enqueueWriteBuffer(memory_, CL_TRUE, 0, 4 * first_.size(), first_.data());
        return result;
    }

    [[nodiscard]] std::uint64_t bytes_moved() const {
        std::uint64_t sum = 0;
        for (const clsched::DeviceTotals& device : scheduler_.totals().devices) {
            sum += device.bytes_up + device.bytes_down;
        }
        return sum;
    }

private:
    void launch(const cl::Kernel& kernel, const std::vector<cl::Event>* after = nullptr,
                cl::Event* event = nullptr) const {
        peer_.queue.enqueueNDRangeKernel(kernel, cl::NullRange, first_.size(), cl::NullRange, after,
                                         event);
    }

    clsched::Job submit(const clsched::JobOptions& options) {
        return scheduler_.parallel_for(first_.size(), churn_(rounds_, 2, x_), options);
    }

    Words first_;
    std::uint32_t rounds_;
    Peer peer_{source};
    cl::CommandQueue second_{peer_.context};
    cl::Buffer memory_{peer_.context, CL_MEM_READ_WRITE, 4 * first_.size()};
    cl::Kernel own_ = peer_.kernel("churn", rounds_, 1U, memory_);
    cl::Kernel other_ = peer_.kernel("churn", rounds_, 2U, memory_);
    clsched::Scheduler scheduler_{{.contexts = {peer_.context}}};
    clsched::Program program_{source};
    clsched::Kernel churn_ = program_.kernel("churn");
    clsched::Buffer<std::uint32_t> x_ = scheduler_.adopt<std::uint32_t>(memory_);
};

Measurement measure(const Setting& setting, const Work& work, Way way) {
    const bool on_cpu = main_device().type == clsched::DeviceType::cpu;
    if (way == Way::on_the_cpu_too && (on_cpu || clsched::devices("cpu").empty())) {
        throw Unavailable("it needs a GPU and a CPU");
    }
    if (on_cpu && work.rounds > 1) {
        throw Unavailable("it takes a CPU too long");
    }
    Loop loop(work.items / setting.pick<std::size_t>(1, 1024), work.rounds);
    const bool is_slow = way == Way::on_the_cpu_too || (on_cpu && work.items > (1U << 22U));
    const int turns = setting.pick(is_slow ? 4 : 50, 2);
    loop.run(Way::plain, turns);
    const Words wanted = loop.take();
    std::uint64_t before = 0;
    Measurement measurement = repeat(
        setting.pick(2, 0), setting.pick(way == Way::on_the_cpu_too ? 2 : 7, 1), 1e6 / turns,
        [&] {
            before = loop.bytes_moved();
            loop.run(way, turns);
        },
        [&] { require(loop.take() == wanted, "the loop's result"); });
    measurement.note = fmt::format("{} bytes moved in the last run", loop.bytes_moved() - before);
    return measurement;
}

} // namespace
} // namespace bench::embedding

bench::Benchmark bench::embedding_benchmark() {
    using namespace embedding;
    Benchmark benchmark{"embedding", "turns with an application's kernel on an adopted buffer",
                        "real hardware"};
    for (const Work& work :
         {Work{"a turn on 4 MiB", 1U << 20U, 1}, Work{"a turn on 16 MiB", 1U << 22U, 1},
          Work{"a turn on 64 MiB", 1U << 24U, 1}, Work{"a turn on 256 MiB", 1U << 26U, 1},
          Work{"a turn on 64 MiB, of 256 rounds", 1U << 24U, 256}}) {
        for (const auto& [method, way] :
             {std::pair{"plain OpenCL", Way::plain},
              {"plain OpenCL, on two queues", Way::two_queues},
              {"clsched, by events", Way::by_events},
              {"clsched, by waiting", Way::by_waiting},
              {"clsched, every other job on the CPU", Way::on_the_cpu_too}}) {
            benchmark.rows.push_back(
                {work.name, method, "us", [work, own = way](const Setting& setting) {
                     return measure(setting, work, own);
                 }});
        }
    }
    return benchmark;
}
