// Sends every kind of job and of memory through a driver that takes commands but has no card to
// run them on. The results mean nothing. It shows that the driver accepts each call.

#include "kernels/basics.hpp"

#include <clsched/clsched.hpp>

#include <atomic>
#include <iostream>

int main() try {
    using namespace clsched;
    std::atomic<bool> retired = false;
    Scheduler scheduler{{.on_device_event = [&](const DeviceEvent& event) {
        std::cerr << event.reason << '\n';
        retired = true;
    }}};
    const Kernel everything = Program(kernels::basics).kernel("everything");
    constexpr std::size_t count = std::size_t{1} << 16U;
    const std::vector<std::uint32_t> table(16);
    std::uint32_t sum = 0;
    const auto run = [&](auto& x, auto& y) {
        const Task task =
            everything(whole(table), inout(x), out(y), reduction(sum, std::plus{}, 0));
        scheduler.submit(count, task).wait();
        scheduler.parallel_for(count, task).wait();
    };

    std::vector<std::uint32_t> x(count);
    std::vector<std::uint32_t> y(count);
    run(x, y);
    {
        const std::array pins{scheduler.pin(x), scheduler.pin(y)};
        run(x, y);
    }
    auto pinned_x = scheduler.pinned<std::uint32_t>(count);
    auto pinned_y = scheduler.pinned<std::uint32_t>(count);
    run(pinned_x, pinned_y);
    auto kept_x = scheduler.buffer(x);
    auto kept_y = scheduler.buffer<std::uint32_t>(count);
    run(kept_x, kept_y);
    kept_y.read(y);

    scheduler.wait_all();
    std::cout << "# " << scheduler.devices().front().name << " took every job\n";
    return retired ? 1 : 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
