#include "virtual_gpu.hpp"

#include <gtest/gtest.h>

int main(int argc, char** argv) {
    vgpu::install();
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
