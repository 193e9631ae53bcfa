// A scheduler and a pinned_vector with static lifetime. The test is that the process exits cleanly.

#include "kernels/basics.hpp"

#include <clsched/clsched.hpp>

#include <cstdint>
#include <random>
#include <string>

namespace {

clsched::pinned_vector<std::uint32_t> outlives_it;
clsched::Scheduler scheduler;

} // namespace

int main() {
    // New to every cache, so that one device is still building when another has finished the job.
    const std::string options = "-DRUN=" + std::to_string(std::random_device{}());
    const clsched::Kernel fill = clsched::Program{kernels::basics, options}.kernel("fill");
    outlives_it = scheduler.pinned<std::uint32_t>(1U << 20U);
    scheduler.parallel_for(outlives_it.size(), fill(1, clsched::out(outlives_it))).wait();
    return outlives_it.back() == outlives_it.size() ? 0 : 1;
}
