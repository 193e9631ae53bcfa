#include "device/driver/quirks.hpp"

#include <charconv>
#include <string_view>

namespace clsched::device::quirks {
namespace {

constexpr std::string_view rename_prefix = "_cl_";

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

bool is_nvidia(const Facts& facts) {
    return contains(facts.info.platform, "NVIDIA");
}

bool is_pocl(const Facts& facts) {
    return contains(facts.platform_version, "PoCL") || contains(facts.platform_version, "pocl");
}

bool is_rocm(const Facts& facts) {
    return contains(facts.info.platform, "AMD");
}

bool is_intel_gpu(const Facts& facts) {
    return contains(facts.info.platform, "Intel") && facts.info.type == DeviceType::gpu;
}

bool is_oclgrind(const Facts& facts) {
    return contains(facts.info.platform, "Oclgrind");
}

} // namespace

bool is_remote(const Facts& facts) {
    return is_pocl(facts) && contains(facts.device_version, "pocl-remote");
}

bool sends_commands_singly(const Facts& facts) {
    return is_remote(facts);
}

bool hangs_when_disconnected(const Facts& facts) {
    return is_remote(facts);
}

bool may_hide_required_groups(const Facts& facts) {
    return is_remote(facts);
}

bool hides_refused_launches(const Facts& facts) {
    return is_remote(facts);
}

bool gains_from_pinning(const Facts& facts) {
    return !shares_host_memory(facts) && !is_remote(facts) && !is_oclgrind(facts);
}

bool can_pin_in_place(const Facts& facts) {
    return !is_intel_gpu(facts);
}

bool pins_only_mapped_memory(const Facts& facts) {
    return is_rocm(facts);
}

bool pins_through_shared_memory(const Facts& facts) {
    return is_intel_gpu(facts) && contains(facts.extensions, "cl_intel_unified_shared_memory");
}

bool understates_largest_group(const Facts& facts) {
    return is_rocm(facts);
}

bool understates_shared_memory(const Facts& facts) {
    return is_rocm(facts) && facts.unified_memory && facts.info.type == DeviceType::gpu;
}

bool share_pinned_memory(const Facts& one, const Facts& other) {
    const bool apart = is_rocm(one) || contains(one.info.platform, "Intel");
    return one.platform == other.platform && (one.id == other.id || !apart);
}

std::unique_lock<std::recursive_mutex> take_turn(const Facts& facts) {
    // Never destroyed, because a static scheduler's threads outlive it.
    static auto* const turn = new std::recursive_mutex;
    return is_oclgrind(facts) ? std::unique_lock(*turn) : std::unique_lock<std::recursive_mutex>();
}

std::string_view anonymous_source(const Facts& facts) {
    return is_oclgrind(facts) ? "input.cl" : "<kernel>";
}

bool has_slow_callbacks(const Facts& facts) {
    return is_nvidia(facts) || contains(facts.info.vendor, "NVIDIA");
}

bool fails_everything_after_a_fault(const Facts& facts) {
    return is_nvidia(facts) && !is_pocl(facts);
}

bool shares_host_memory(const Facts& facts) {
    return (facts.unified_memory || facts.info.type == DeviceType::cpu) && !is_remote(facts);
}

bool runs_on_host_cores(const Facts& facts) {
    return facts.info.type == DeviceType::cpu && !is_remote(facts);
}

bool can_call_kernels_with_locals(const Facts& facts) {
    return is_nvidia(facts) && !is_pocl(facts);
}

bool needs_kernels_inlined(const Facts& facts) {
    // A remote device's driver may be ROCm.
    return is_rocm(facts) || (is_remote(facts) && contains(facts.info.vendor, "Advanced Micro"));
}

bool may_run_uneven_groups(const Facts& facts) {
    return !is_pocl(facts) || (is_remote(facts) && !contains(facts.device_version, "PoCL"));
}

bool compiles_at_launch(const Facts& facts) {
    return is_pocl(facts) && !is_remote(facts);
}

bool miscounts_kernel_variants(const Facts& facts) {
    if (!is_pocl(facts)) {
        return false;
    }
    // For a remote device it is the server's driver that counts.
    if (is_remote(facts) && !contains(facts.device_version, "PoCL")) {
        return false;
    }
    const std::string_view version = facts.driver_version;
    int major = 0;
    std::from_chars(version.data(), version.data() + version.size(), major);
    return major < 6;
}

bool assumes_small_offsets(const Facts& facts) {
    return is_pocl(facts);
}

bool may_be_a_cache_collision(const Facts& facts, std::string_view log) {
    return is_pocl(facts) && contains(log, "failed to build the program") &&
           !contains(log, "error");
}

bool may_be_a_kernel_without_parameters(const Facts& facts, std::string_view log) {
    return contains(facts.info.vendor, "NVIDIA") && contains(log, "Parsing error near '}'");
}

bool is_generic_platform(const Facts& facts) {
    return contains(facts.info.platform, "Portable Computing Language") ||
           contains(facts.info.platform, "rusticl") || contains(facts.info.platform, "Clover") ||
           contains(facts.info.platform, "clvk") || contains(facts.info.platform, "OpenCLOn12");
}

bool is_a_block(std::string_view kernel) {
    return kernel.starts_with("__") && contains(kernel, "_block_invoke");
}

std::string name_as_written(const std::string& reported) {
    return reported.substr(reported.starts_with(rename_prefix) ? rename_prefix.size() : 0);
}

} // namespace clsched::device::quirks
