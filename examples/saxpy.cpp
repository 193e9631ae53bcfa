#include <clsched/clsched.hpp>

#include <algorithm>
#include <vector>

int main() {
    const std::vector<float> x(1'000'000, 3);
    std::vector<float> y(x.size(), 1);

    clsched::Scheduler scheduler; // every OpenCL device
    const clsched::Program program{R"(
        kernel void saxpy(float a, global const float* x, global float* y) {
            size_t i = get_global_id(0);
            y[i] += a * x[i];
        })"};
    const auto saxpy = program.kernel("saxpy");
    scheduler.parallel_for(x.size(), saxpy(2.0, x, y)).wait();

    return std::ranges::count(y, 7.0F) == std::ssize(y) ? 0 : 1;
}
