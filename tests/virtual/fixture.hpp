#pragma once

#include "support/basics.hpp"
#include "virtual_gpu.hpp"

#include <cstdlib>
#include <mutex>
#include <optional>
#include <random>
#include <utility>

namespace test {

using vgpu::Gpu;
using vgpu::Stage;
using vgpu::Trouble;

/// A number from the environment.
inline std::size_t setting(const char* name, std::size_t fallback) {
    const char* text = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return text == nullptr ? fallback : std::stoull(text);
}

/// Calls `body(seed, random)` until one fails. NAME_SEEDS=N runs more, from NAME_SEED on.
void run_seeds(const std::string& name, unsigned count, const auto& body) {
    const auto first = static_cast<unsigned>(setting((name + "_SEED").c_str(), 1));
    const std::size_t end = first + setting((name + "_SEEDS").c_str(), count);
    for (unsigned seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        std::mt19937 random(seed);
        body(seed, random);
    }
}

/// Data for the kernel `everything`, and its reference result.
template <class Vector = Numbers>
struct Everything {
    explicit Everything(std::size_t count) : Everything(Vector(count), Vector(count)) {}
    Everything(Vector first, Vector second) : x(std::move(first)), y(std::move(second)) {
        std::iota(x.begin(), x.end(), 0U);
    }

    clsched::Task task(const Basics& basics) {
        using namespace clsched;
        return basics.everything(whole(table), inout(x), out(y), reduction(sum, std::plus{}, 0));
    }

    [[nodiscard]] testing::AssertionResult exact() const {
        const std::uint64_t count = x.size();
        if (sum != static_cast<std::uint32_t>(5 + (count * (count - 1) / 2))) {
            return testing::AssertionFailure() << "the sum is " << sum;
        }
        const testing::AssertionResult first =
            follows(x, [](std::size_t i) { return advanced(i); });
        return first ? follows(y, [](std::size_t i) { return i + (i % 16); }) : first;
    }

    Numbers table = counting(16);
    Vector x;
    Vector y;
    std::uint32_t sum = 5;
};

/// Fails a test that misuses the API or leaks an object.
struct OnVirtualGpus : testing::Test, Basics {
    clsched::Scheduler& start(const std::vector<Gpu>& gpus, clsched::Options options = {}) {
        scheduler.reset();
        vgpu::configure(with_vendors(gpus));
        if (!options.on_device_event) {
            options.on_device_event = [this](const clsched::DeviceEvent& event) {
                const std::scoped_lock lock(events_mutex);
                events.push_back(event);
            };
        }
        scheduler.emplace(std::move(options));
        return *scheduler;
    }

    /// With MIXED_VENDORS set, the first half of a test's plain GPUs are AMD's and the rest
    /// NVIDIA's. Devices are listed by platform, so they keep their indices.
    static std::vector<Gpu> with_vendors(std::vector<Gpu> gpus) {
        for (std::size_t i = 0; i < gpus.size() && setting("MIXED_VENDORS", 0) != 0; ++i) {
            if (!gpus[i].is_cpu && gpus[i].platform == Gpu().platform) {
                gpus[i] = 2 * i < gpus.size() ? vgpu::amd(gpus[i]) : vgpu::nvidia(gpus[i]);
            }
        }
        return gpus;
    }

    /// Has each device build the kernels, so that a test does not depend on who is first.
    clsched::Scheduler& start_built(const std::vector<Gpu>& gpus, clsched::Options options = {}) {
        warm_pocl();
        clsched::Scheduler& own = start(gpus, std::move(options));
        for (const clsched::DeviceInfo& device : own.devices()) {
            Numbers one(1);
            own.submit(1, fill(0, clsched::out(one)), {.devices = device.index}).wait();
        }
        return own;
    }

    /// PoCL compiles a kernel at its first launch, which a short hang_timeout would take for a
    /// hang.
    void warm_pocl() {
        if (!std::exchange(warm, true)) {
            clsched::Scheduler& own = start({{}});
            Everything data(items);
            own.submit(1, fill(0, clsched::out(data.sum)));
            own.parallel_for(items, data.task(*this));
            own.submit(range(), data.task(*this));
            own.parallel_for(items, affine(1, clsched::in(data.x), clsched::out(data.y)));
            own.wait_all();
            // And the kernel of a device's trial.
            vgpu::inject({});
            EXPECT_TRUE(fails(own.submit(1, fill(0, clsched::out(data.sum))),
                              clsched::errc::device_failed));
            own.submit(1, fill(0, clsched::out(data.sum))).wait();
            scheduler.reset();
            events.clear();
        }
    }

    static clsched::Range range(std::size_t count = items) {
        return clsched::Range{count}.local(256);
    }

    std::size_t count_events(clsched::DeviceEvent::Kind kind) {
        const std::scoped_lock lock(events_mutex);
        return static_cast<std::size_t>(
            std::ranges::count(events, kind, &clsched::DeviceEvent::kind));
    }

    static constexpr std::size_t items = 1U << 16U;
    /// It takes about 0.1 s over `items`.
    static inline const Gpu steady{.items_per_second = 10 * items};
    static inline std::size_t leaked = 0;

    /// For tests in which a device is still hung when its scheduler ends.
    bool may_leak = false;
    bool warm = false;
    std::mutex events_mutex;
    std::vector<clsched::DeviceEvent> events;
    std::optional<clsched::Scheduler> scheduler;

protected:
    void SetUp() override {
        // The loader reads its layers at the first call.
        static_cast<void>(clsched::devices());
        ASSERT_TRUE(vgpu::loaded()) << "this OpenCL loader has no layers; install ocl-icd";
    }

    void TearDown() override {
        vgpu::heal();
        vgpu::wake();
        scheduler.reset();
        if (!may_leak) {
            EXPECT_TRUE(eventually([] { return vgpu::live_objects() <= leaked; }))
                << vgpu::live_objects();
        }
        leaked = vgpu::live_objects();
        EXPECT_EQ(vgpu::take_violations(), std::vector<std::string>{});
    }
};

} // namespace test
