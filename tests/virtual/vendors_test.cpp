// Where AMD's and NVIDIA's drivers differ from the standard, and from each other.

#include "support/folder.hpp"
#include "virtual/fixture.hpp"

namespace test {
namespace {

using namespace clsched;
using vgpu::amd, vgpu::nvidia;

using Vendors = OnVirtualGpus;

TEST_F(Vendors, ALastWorkGroupThatIsSmallerKeepsItsIndices) {
    Scheduler& own = start({amd()});
    const Program modern{R"(kernel void k(global uint* y, global uint* groups) {
        y[get_global_id(0)] += get_global_id(0);
        groups[get_global_id(0)] = get_group_id(0) * 100 + get_num_groups(0);
    })",
                         "-cl-std=CL2.0"};
    Numbers y(1009, 1);
    Numbers groups(y.size());
    own.submit(y.size(), modern.kernel("k")(inout(y), out(groups))).wait();
    EXPECT_EQ(vgpu::statistics(0).uneven_launches, 1U);
    EXPECT_TRUE(follows(y, [](std::size_t i) { return i + 1; }));
    EXPECT_TRUE(follows(groups, [](std::size_t i) { return (i / 256 * 100) + 4; }));
}

TEST_F(Vendors, AProgramScopeVariableKeepsItsValueOrTheJobIsRefused) {
    Scheduler& own = start({amd(), nvidia()});
    // The virtual GPUs share PoCL's build of one source, and so its variables.
    const auto make = [](const std::string& first) {
        return Program{"global uint calls = " + first +
                           ";\nkernel void k(global uint* y) { *y = ++calls; }",
                       "-cl-std=CL2.0"}
            .kernel("k");
    };
    Kernel count = make("10");
    std::uint32_t y = 0;
    const auto on = [&](const Filter& devices, const Range& range = 1) {
        return own.submit(range, count(out(y)), {.devices = devices});
    };
    EXPECT_TRUE(
        fails(on("all"), errc::invalid_argument, {"'calls'", "on one device, with a filter"}));
    on(0);
    on(0).wait();
    EXPECT_EQ(y, 12U);
    EXPECT_TRUE(fails(on(1), errc::invalid_argument, {"on one device"}));
    EXPECT_TRUE(fails(on(0, {1, 1}), errc::invalid_argument, {"same number of dimensions"}));
    on(0).wait();
    EXPECT_EQ(y, 13U);

    vgpu::inject({.device = 0});
    EXPECT_TRUE(fails(on(0), errc::data_lost));
    EXPECT_TRUE(eventually([&] { return count_events(DeviceEvent::Kind::rejoined) == 1; }));
    EXPECT_TRUE(fails(on(0), errc::data_lost, {"make the Program anew"}));
    count = make("20");
    on(0).wait();
    EXPECT_EQ(y, 21U);
}

TEST_F(Vendors, AVariablesScopeIsKnownWhereverItsTextLies) {
    Scheduler& own = start({amd(), nvidia()});
    Folder folder;
    folder.write("count.h", "int next;\nint take(void) { return next++; }\n");
    folder.write("body.h", "int sum = 1;\nsum += 2;\n*y = sum;\n");
    std::int32_t y = 0;
    const auto run = [&](const std::string& text, const std::string& options) {
        const Program built =
            Program::from_file(folder.write("main.cl", text), "-cl-std=CL2.0 " + options);
        return own.submit(1, built.kernel("k")(out(y)));
    };
    const std::string local =
        "kernel void k(global int* y) {\n#define BODY \"body.h\"\n#include BODY\n}\n";
    run(local, "").wait();
    EXPECT_EQ(y, 3);
    const std::string stringify = "#define TEXT(x) #x\n#define NAME(x) TEXT(x)\n";
    EXPECT_TRUE(fails(run("#define H \"count.h\"\n#include H\n" + local, ""),
                      errc::invalid_argument, {"'next'"}));
    EXPECT_TRUE(fails(run(stringify + "#include NAME(H)\n" + local, "-DH=count.h"),
                      errc::invalid_argument, {"'next'"}));
}

TEST_F(Vendors, OneVendorsBuildOptionCostsTheOtherNeitherItsDeviceNorItsBuffers) {
    Scheduler& own = start_built({amd(), nvidia()});
    const auto kept = own.buffer<std::uint32_t>(1024);
    own.submit(1024, fill(0, out(kept)), {.devices = 0}).wait();
    const Kernel tuned =
        Program{"kernel void k(global uint* y) { *y = 7; }", "-cl-nv-verbose"}.kernel("k");
    std::uint32_t y = 0;
    EXPECT_TRUE(fails(own.submit(1, tuned(out(y)), {.devices = 0}), errc::build_failed,
                      {"CL_INVALID_COMPILER_OPTIONS"}));
    own.submit(1, tuned(out(y))).wait();
    EXPECT_EQ(y, 7U);
    EXPECT_EQ(kept.read(), counting(1024));
    EXPECT_EQ(own.totals().devices[0].failures, 0U);
}

TEST_F(Vendors, WorkGroupsPastTheClaimedLimitRunWhereTheDriverWouldRunThem) {
    Scheduler& own = start({amd(), nvidia()});
    const Program groups{R"(
        #define BODY { y[get_global_id(0)] = get_local_size(0); }
        kernel void plain(global uint* y) BODY
        kernel __attribute__((reqd_work_group_size(512, 1, 1))) void wide(global uint* y) BODY)"};
    const Range range = Range{1024}.local(512);
    Numbers y(1024);
    own.submit(range, groups.kernel("plain")(out(y)), {.devices = "nvidia"}).wait();
    EXPECT_EQ(std::exchange(y, Numbers(1024)), Numbers(1024, 512));
    EXPECT_TRUE(fails(own.submit(range, groups.kernel("plain")(out(y)), {.devices = "amd"}),
                      errc::invalid_argument, {"limit of 256", "reqd_work_group_size"}));
    own.submit(range, groups.kernel("wide")(out(y)), {.devices = "amd"}).wait();
    EXPECT_EQ(y, Numbers(1024, 512));
}

TEST_F(Vendors, PinnedMemoryIsTransferredDirectlyAndNothingUnpinnedIs) {
    Scheduler& own = start_built({amd(), amd(), nvidia()});
    Numbers x = counting(1U << 22U);
    const Pin pin = own.pin(x);
    for (std::size_t device = 0; device < 3; ++device) {
        const std::size_t before = vgpu::statistics(device).ordinary_transfers;
        own.submit(range(x.size()), advance(1, inout(x)), {.devices = device}).wait();
        EXPECT_EQ(vgpu::statistics(device).ordinary_transfers, before);
        EXPECT_EQ(vgpu::statistics(device).uploads, device == 0 ? 1U : 4U);
    }
    EXPECT_TRUE(follows(x, [](std::size_t i) { return advanced(advanced(advanced(i))); }));
}

TEST_F(Vendors, ACardThatOthersUseTooIsNotFilledUntilItSpills) {
    Scheduler& own = start_built({amd({.free_memory = 8U << 20U})});
    std::vector<Buffer<std::uint32_t>> buffers;
    for (std::uint32_t i = 0; i < 16; ++i) {
        own.submit(range(1U << 18U),
                   fill(i, out(buffers.emplace_back(own.buffer<std::uint32_t>(1U << 18U)))));
    }
    for (std::uint32_t i = 0; i < 16; ++i) {
        EXPECT_TRUE(follows(buffers[i].read(), [&](std::size_t j) { return i + j; }));
    }
    EXPECT_EQ(vgpu::statistics(0).spills, 0U);
    // A task that needs more still runs, as it would without clsched.
    Numbers large(1U << 22U);
    own.submit(range(large.size()), fill(0, out(large))).wait();
    EXPECT_EQ(large, counting(large.size()));
}

TEST_F(Vendors, AnApuIsNotLimitedToItsReservedMemory) {
    Scheduler& own = start({amd({.is_apu = true, .memory = 1U << 20U})});
    Numbers large(1U << 20U);
    own.submit(range(large.size()), fill(0, out(large))).wait();
    EXPECT_EQ(large, counting(large.size()));
}

TEST_F(Vendors, AFilterKnowsACardByItsBoardAndByNamesWithCommas) {
    vgpu::configure({amd(),
                     nvidia(),
                     {.name = "llvmpipe (LLVM 15.0.6, 256 bits)"},
                     {.name = "Card, the second"}});
    const auto chosen = [](const Filter& filter) {
        std::string indices;
        for (const DeviceInfo& device : devices(filter)) {
            indices += std::to_string(device.index);
        }
        return indices;
    };
    EXPECT_EQ(chosen("radeon"), "0");
    EXPECT_EQ(chosen("!Radeon"), "123");
    EXPECT_EQ(chosen("gfx1030,nvidia"), "01");
    EXPECT_EQ(chosen("!Advanced Micro Devices, Inc."), "123");
    EXPECT_EQ(chosen({"!llvmpipe (LLVM 15.0.6, 256 bits)", "!0"}), "13");
    EXPECT_EQ(chosen("!Card, the second"), "012");
    EXPECT_EQ(chosen("!softpipe (LLVM 1, 2 bits)"), "0123");
}

TEST_F(Vendors, AnAmdCardIsKnownOnAnotherPlatformWithoutItsDomain) {
    const auto on_mesa = [](unsigned domain, unsigned vendor) {
        return Gpu{.name = "on Mesa",
                   .platform = "rusticl",
                   .pci_domain = domain,
                   .pci_bus = 3,
                   .vendor_id = vendor};
    };
    const Gpu radeon = amd({.pci_bus = 3});
    vgpu::configure({radeon, on_mesa(1, 0x1002)});
    EXPECT_EQ(devices().size(), 1U);
    vgpu::configure({radeon, nvidia({.pci_bus = 3})});
    EXPECT_EQ(devices().size(), 2U);
    vgpu::configure({radeon, radeon, on_mesa(0, 0x1002), on_mesa(1, 0x1002)});
    EXPECT_EQ(devices().size(), 2U);
    EXPECT_EQ(devices("rusticl").size(), 2U);
}

} // namespace
} // namespace test
