// Fails unless the library runs a job, and finds its analyser.

#include <clsched/clsched.hpp>

#include <algorithm>
#include <iostream>
#include <vector>

int main() {
    std::vector<int> x(100'000, 3);
    clsched::Scheduler scheduler;
    const clsched::Task task =
        clsched::Program{"kernel void twice(global int* x) { x[get_global_id(0)] *= 2; }"}.kernel(
            "twice")(x);
    const std::string plan = scheduler.explain(x.size(), task);
    std::cout << plan;
    scheduler.parallel_for(x.size(), task).wait();
    const bool is_sliced = plan.find("inout(x).stride(1)") != std::string::npos;
    return is_sliced && std::ranges::count(x, 6) == std::ssize(x) ? 0 : 1;
}
