#include "virtual_gpu.hpp"

#include <gtest/gtest.h>

#include <sched.h>

#include <cstdlib>

/// What `hardware_concurrency` asks. With PRETEND_CORES set, a small machine also takes the paths
/// on which threads spin.
extern "C" int get_nprocs() noexcept {
    const char* pretended = std::getenv("PRETEND_CORES"); // NOLINT(concurrency-mt-unsafe)
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof(cores), &cores);
    return pretended != nullptr ? std::stoi(pretended) : CPU_COUNT(&cores);
}

int main(int argc, char** argv) {
    vgpu::install();
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
