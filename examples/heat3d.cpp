// A 7-point stencil whose grid stays on the devices. Usage: heat3d [PICTURE.ppm]

#include "heat_wave.hpp"
#include "kernels/heat.hpp"
#include "shares.hpp"

#include <clsched/clsched.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>

namespace {

constexpr std::size_t side = 128;
constexpr int steps = 200;

/// Red for warm and blue for cold.
bool draw(const std::vector<float>& slice, const char* path) {
    const float warmest = std::ranges::max(slice);
    std::ofstream file(path, std::ios::binary);
    file << "P6\n" << side << ' ' << side << "\n255\n";
    for (const float value : slice) {
        const float heat = std::clamp(value / warmest, -1.0F, 1.0F);
        for (const float channel :
             {1 + std::min(heat, 0.0F), 1 - std::abs(heat), 1 - std::max(heat, 0.0F)}) {
            file.put(static_cast<char>(static_cast<int>(255 * channel)));
        }
    }
    file.close();
    return file.good();
}

} // namespace

int main(int argc, char** argv) {
    const HeatWave wave({side, side, side}, {3, 5, 1});

    clsched::Scheduler scheduler;
    const clsched::Kernel heat = clsched::Program{kernels::heat}.kernel("heat");
    clsched::Buffer<float> now = scheduler.buffer(wave.start());
    clsched::Buffer<float> next = scheduler.buffer<float>(now.size());
    clsched::Job last;
    for (int step = 0; step < steps; ++step) {
        // Each plane needs its two neighbours, and only those pass between devices.
        last = scheduler.parallel_for({side, side, side}, heat(HeatWave::rate, now, next));
        std::swap(now, next);
    }

    const char* path = argc > 1 ? argv[1] : "heat3d.ppm";
    if (!draw(now.view(side / 2 * side * side, side * side).read(), path)) {
        std::cerr << "cannot write " << path << '\n';
        return 1;
    }
    std::cout << "drew the middle plane in " << path << "; the last step ran on\n";
    print_shares(last.report());
    const bool right = wave.is_after(now.read(), steps);
    std::cout << (right ? "the grid matches the closed form\n" : "the grid is wrong\n");
    return right ? 0 : 1;
}
