#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
    // Two PoCL devices beside whatever else the machine has: one with a thread pool, and one that
    // runs each command inside the call that enqueues it.
    setenv("POCL_DEVICES", "basic pthread", 0); // NOLINT(concurrency-mt-unsafe)
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
