#include "support/folder.hpp"
#include "support/small_tasks.hpp"
#include "virtual/fixture.hpp"

namespace test {
namespace {

using Fusion = OnVirtualGpus;

TEST_F(Fusion, AlikeTasksShareLaunches) {
    for (const Gpu& gpu : {vgpu::nvidia(), vgpu::amd()}) {
        SmallTasks tasks(start({gpu}), 0);
        tasks.warm_up();
        const std::size_t before = vgpu::statistics(0).kernels;
        for (const SmallTasks::Kind kind : SmallTasks::kinds) {
            EXPECT_TRUE(tasks.run(kind)) << gpu.platform << ", kind " << static_cast<int>(kind);
        }
        EXPECT_LT(vgpu::statistics(0).kernels - before,
                  SmallTasks::kinds.size() * SmallTasks::count);
    }
}

TEST_F(Fusion, AProgramWhoseFilesMayHaveChangedIsNotBuiltAgain) {
    Folder folder;
    folder.write("step.h", "#define STEP 1\n");
    const auto counter = clsched::Program::from_file(folder.write("count.cl", R"(
        #define FILE_NAME "step.h"
        #include FILE_NAME
        kernel void count(global uint* x) { *x += STEP; })"));
    clsched::Scheduler& own = start({{}});
    Numbers x(2000);
    for (std::uint32_t round = 1; round <= 3; ++round) {
        for (std::uint32_t& one : x) {
            own.submit(1, counter.kernel("count")(clsched::inout(one)));
        }
        own.wait_all();
        EXPECT_EQ(x, Numbers(x.size(), round));
        folder.write("step.h", "#define STEP 2\n");
    }
    EXPECT_EQ(vgpu::statistics(0).kernels, 3 * x.size());
}

TEST_F(Fusion, ACancelledTaskLeavesItsMemoryAndItsNeighboursAlone) {
    SmallTasks tasks(start({{}}), 0);
    tasks.warm_up();
    const auto jobs = tasks.start(SmallTasks::Kind::scalars, [](const auto& all) {
        for (std::size_t task = 0; task < all.size(); task += 7) {
            all[task].cancel();
        }
    });
    scheduler->wait_all();
    for (std::size_t task = 0; task < jobs.size(); ++task) {
        ASSERT_TRUE(task % 7 == 0 ? tasks.is_untouched(task)
                                  : bool{tasks.is_exact(SmallTasks::Kind::scalars, task)})
            << task;
    }
}

TEST_F(Fusion, TasksOfALaunchThatIsRefusedOrFailsRunAgain) {
    const std::array<vgpu::Fault, 3> faults{
        {{.trouble = Trouble::refusal, .after = 2, .error = -54},
         {.trouble = Trouble::refusal, .after = 2},
         {.after = 2}}};
    for (const vgpu::Fault& fault : faults) {
        SmallTasks tasks(start({vgpu::nvidia(), vgpu::nvidia()}), clsched::Filter());
        tasks.warm_up();
        vgpu::inject(fault);
        const auto jobs = tasks.start(SmallTasks::Kind::scalars, [](const auto&) {});
        for (std::size_t task = 0; task < jobs.size(); ++task) {
            jobs[task].wait();
            ASSERT_TRUE(tasks.is_exact(SmallTasks::Kind::scalars, task)) << task;
        }
        EXPECT_EQ(vgpu::statistics(0).faults + vgpu::statistics(1).faults, 1U);
    }
}

} // namespace
} // namespace test
