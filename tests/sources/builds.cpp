#include "device/build/build.hpp"
#include "device/build/rebasing.hpp"
#include "device/driver/quirks.hpp"
#include "sources/comparisons.hpp"
#include "work/source_file.hpp"

#include <boost/algorithm/string.hpp>
#include <fmt/ranges.h>

#include <regex>
#include <set>

namespace test {
namespace {

using namespace clsched;

/// Drivers differ in the order and the spacing.
std::set<std::string> attributes_of(const cl::Kernel& kernel) {
    const std::string text = kernel.getInfo<CL_KERNEL_ATTRIBUTES>();
    const std::regex attribute(R"(\w+ *\([^()]*\))");
    std::set<std::string> all;
    for (std::sregex_iterator at(text.begin(), text.end(), attribute), end; at != end; ++at) {
        all.insert(boost::erase_all_copy(at->str(), " "));
    }
    return all;
}

void compare_kernel(const cl::Device& device, const cl::Kernel& plain,
                    const device::BuiltKernel& built, Findings& findings) {
    const cl::Kernel ours(built.kernel.get(), true);
    const auto expect_equal = [&](const char* what, auto read) {
        if (read(plain) != read(ours)) {
            findings.differences.push_back(fmt::format(
                "{} has {} {}, not {}", built.signature->name, what, read(ours), read(plain)));
        }
    };
    expect_equal("the attributes", attributes_of);
    expect_equal("a largest group of", [&](const cl::Kernel& kernel) {
        return kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device);
    });
    expect_equal("local memory of", [&](const cl::Kernel& kernel) {
        return kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device);
    });
}

void compare_kernels(const PlainBuild& plain, const device::BuiltProgram& built,
                     Findings& findings) {
    if (built.kernels.size() != plain.kernels.size()) {
        findings.differences.push_back(
            fmt::format("it has {} kernels, not {}", built.kernels.size(), plain.kernels.size()));
    }
    findings.kernels = plain.kernels.size();
    findings.unsliced = 0;
    for (const cl::Kernel& kernel : plain.kernels) {
        const std::string name =
            device::quirks::name_as_written(kernel.getInfo<CL_KERNEL_FUNCTION_NAME>());
        const auto ours = built.kernels.find(name);
        if (ours == built.kernels.end()) {
            findings.differences.push_back(name + " is missing");
            continue;
        }
        compare_kernel(plain.device, kernel, ours->second, findings);
        const work::Signature& signature = *ours->second.signature;
        const bool is_callable = std::ranges::count(signature.parameters, work::Space::unsupported,
                                                    &work::Parameter::space) == 0;
        if (is_callable && device::buffer_count(signature) > 0 && !ours->second.rebases) {
            ++findings.unsliced;
        }
    }
}

} // namespace

void compare_builds(const device::DeviceProperties& device, const SourceFile& file,
                    const PlainBuild& plain, bool every_variant, Findings& findings) {
    std::vector<device::Variant> variants{{}};
    if (every_variant) {
        variants.push_back(device::variant_for(
            {.dimensions = 2, .split_axis = 1, .unpadded = {8, 1ULL << 32U, 1}}));
        variants.push_back(device::variant_for({.unpadded = {1ULL << 50U, 1, 1}}));
        variants.emplace_back().fused = true;
        variants.emplace_back().finds_changes = true;
        variants.push_back(device::variant_for(
            {.dimensions = 3, .split_axis = 2, .unpadded = {8, 8, 8}, .offset = {1, 2, 3}}));
    }
    const device::Context context(device, std::make_shared<device::Ticket>());
    for (const device::Variant& variant : variants) {
        try {
            const device::BuiltProgram built =
                device::build(context, work::read_source(file.path, file.options), variant);
            if (plain.builds) {
                compare_kernels(plain, built, findings);
            } else {
                findings.differences.emplace_back("it builds only through clsched");
            }
        } catch (const device::BuildError& error) {
            findings.refusal = plain.builds ? error.what() : "";
        } catch (const Error& error) {
            findings.refusal = plain.builds ? error.what() : "";
        } catch (const device::DriverError& error) {
            findings.differences.push_back(std::string("the device is blamed: ") + error.what());
        }
    }
}

} // namespace test
