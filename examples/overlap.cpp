// Kernels too narrow to fill a device run side by side on two exec queues.

#include "kernels/walk.hpp"

#include <clsched/clsched.hpp>

#include <chrono>
#include <iostream>
#include <numeric>

namespace {

constexpr std::size_t tasks = 32;
constexpr std::size_t width = 64;
constexpr unsigned steps = 50'000;

/// Gives the time in milliseconds.
double run(int exec_queues, std::vector<unsigned>& states) {
    // A CPU device gains nothing: it runs narrow kernels on different cores anyway.
    const char* devices = clsched::devices("gpu").empty() ? "all" : "gpu";
    clsched::Scheduler scheduler({.devices = devices, .exec_queues = exec_queues});
    const clsched::Kernel walk = clsched::Program{kernels::walk}.kernel("walk");
    std::chrono::duration<double, std::milli> time{};
    // The first round builds the kernel.
    for (int round = 0; round < 2; ++round) {
        std::iota(states.begin(), states.end(), 1U);
        const auto start = std::chrono::steady_clock::now();
        for (std::size_t i = 0; i < tasks; ++i) {
            scheduler.submit(width, walk(steps, std::span(states).subspan(i * width, width)));
        }
        scheduler.wait_all();
        time = std::chrono::steady_clock::now() - start;
    }
    return time.count();
}

} // namespace

int main() {
    std::vector<unsigned> expected(tasks * width);
    std::iota(expected.begin(), expected.end(), 1U);
    for (unsigned step = 0; step < steps; ++step) {
        for (unsigned& value : expected) {
            value ^= value << 13U;
            value ^= value >> 17U;
            value ^= value << 5U;
        }
    }
    std::vector<unsigned> states(expected.size());
    for (const int exec_queues : {1, 2}) {
        std::cout << "exec_queues = " << exec_queues << ": " << run(exec_queues, states) << " ms\n";
        if (states != expected) {
            std::cout << "the result is wrong\n";
            return 1;
        }
    }
}
