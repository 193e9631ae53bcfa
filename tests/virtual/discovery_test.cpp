#include "virtual/fixture.hpp"

#include <cstdlib>

namespace test {
namespace {

using namespace clsched;

using Discovery = OnVirtualGpus;
using Indices = std::vector<std::size_t>;

Indices indices_of(const std::vector<DeviceInfo>& devices) {
    Indices indices;
    for (const DeviceInfo& device : devices) {
        indices.push_back(device.index);
    }
    return indices;
}

TEST_F(Discovery, EmptyAndBrokenPlatformsAndUnavailableDevicesAreSkipped) {
    vgpu::configure({{.name = "off", .available = false}, {.name = "on"}}, {"Empty"}, {"Broken"});
    ASSERT_EQ(devices().size(), 1U);
    EXPECT_EQ(devices()[0].name, "on");
    EXPECT_TRUE(throws(
        [] { const Scheduler none({.devices = "cpu"}); }, errc::no_device,
        {"'Empty': it has no devices", "'Broken'", "CL_OUT_OF_HOST_MEMORY", "not available"}));
}

TEST_F(Discovery, WithNoDeviceTheErrorSaysWhatToInstall) {
    vgpu::configure({});
    EXPECT_TRUE(devices().empty());
    EXPECT_TRUE(throws([] { const Scheduler none({.devices = "!host"}); }, errc::no_device,
                       {"pocl-opencl-icd"}));
}

TEST_F(Discovery, OneCardOnTwoPlatformsIsUsedOnceAndIdenticalCardsBothAre) {
    vgpu::configure({{.platform = "rusticl", .uuid = "a"},
                     {.platform = "rusticl", .pci_bus = 2},
                     {.platform = "Maker", .uuid = "a", .pci_bus = 1},
                     {.platform = "Maker", .uuid = "b", .pci_bus = 2},
                     {.platform = "Maker"},
                     {.platform = "Other"}});
    const std::vector<DeviceInfo> all = devices();
    ASSERT_EQ(indices_of(all), (Indices{0, 1, 2, 3}));
    EXPECT_EQ(all[0].platform, "Maker");
    EXPECT_EQ(all[1].platform, "Maker");
    EXPECT_EQ(indices_of(devices("rusticl")), (Indices{4, 5}));
    EXPECT_EQ(indices_of(devices("!0")), (Indices{1, 2, 3}));
    EXPECT_EQ(Scheduler({.devices = "rusticl"}).devices().size(), 2U);
}

TEST_F(Discovery, FiltersMeanWhatTheySay) {
    vgpu::configure({{.name = "Fast 4090", .platform = "Green"},
                     {.name = "Slow 1", .platform = "Red"},
                     {.name = "Host", .platform = "Blue", .is_cpu = true}});
    const std::vector<std::pair<Filter, Indices>> cases{{"ALL", {0, 1, 2}},
                                                        {"", {0, 1, 2}},
                                                        {"gpu", {0, 1}},
                                                        {"!gpu", {2}},
                                                        {0, {0}},
                                                        {"1", {1}},
                                                        {"4", {}},
                                                        {"4090", {0}},
                                                        {-1, {}},
                                                        {"accelerator", {}},
                                                        {" rEd , host ", {1, 2}},
                                                        {"gpu,!fast", {1}},
                                                        {{"cpu", 0}, {0, 2}},
                                                        {{"gpu", "cpu"}, {0, 1, 2}}};
    for (const auto& [filter, expected] : cases) {
        EXPECT_EQ(indices_of(devices(filter)), expected) << filter.text();
    }
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST_F(Discovery, TheEnvironmentFillsInWhatTheProgramLeftOpen) {
    vgpu::configure({{}, {}});
    setenv("CLSCHED_DEVICES", "1", 1);
    EXPECT_EQ(indices_of(Scheduler().devices()), Indices{1});
    EXPECT_EQ(indices_of(Scheduler({.devices = 0}).devices()), Indices{0});
    unsetenv("CLSCHED_DEVICES");

    setenv("CLSCHED_CHECK", "maybe", 1);
    EXPECT_TRUE(throws([] { const Scheduler none({.devices = "!host"}); }, errc::invalid_argument,
                       {"CLSCHED_CHECK", "maybe"}));
    setenv("CLSCHED_CHECK", "1", 1);
    Numbers y(64);
    EXPECT_TRUE(fails(Scheduler().parallel_for(32, fill(0, out(y))), errc::invalid_argument,
                      {"Options::check"}));
    unsetenv("CLSCHED_CHECK");
}
// NOLINTEND(concurrency-mt-unsafe)

} // namespace
} // namespace test
