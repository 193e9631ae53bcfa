#include "device/driver/quirks.hpp"

#include <charconv>
#include <string_view>

namespace clsched::device::quirks {
namespace {

constexpr std::string_view rename_prefix = "_cl_";

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

bool is_nvidia(const DeviceProperties& properties) {
    return contains(properties.info.platform, "NVIDIA");
}

bool is_pocl(const DeviceProperties& properties) {
    return contains(properties.platform_version, "PoCL") ||
           contains(properties.platform_version, "pocl");
}

bool is_rocm(const DeviceProperties& properties) {
    return contains(properties.info.platform, "AMD");
}

bool is_intel_gpu(const DeviceProperties& properties) {
    return contains(properties.info.platform, "Intel") && properties.info.type == DeviceType::gpu;
}

bool is_rusticl(const DeviceProperties& properties) {
    return contains(properties.info.platform, "rusticl");
}

bool is_oclgrind(const DeviceProperties& properties) {
    return contains(properties.info.platform, "Oclgrind");
}

} // namespace

bool is_remote(const DeviceProperties& properties) {
    return is_pocl(properties) && contains(properties.device_version, "pocl-remote");
}

bool sends_commands_singly(const DeviceProperties& properties) {
    return is_remote(properties);
}

bool hangs_when_disconnected(const DeviceProperties& properties) {
    return is_remote(properties);
}

bool may_hide_required_groups(const DeviceProperties& properties) {
    return is_remote(properties);
}

bool hides_refused_launches(const DeviceProperties& properties) {
    return is_remote(properties);
}

bool gains_from_pinning(const DeviceProperties& properties) {
    return !shares_host_memory(properties) && !is_remote(properties) && !is_oclgrind(properties);
}

bool can_pin_in_place(const DeviceProperties& properties) {
    return !is_intel_gpu(properties);
}

bool pins_only_mapped_memory(const DeviceProperties& properties) {
    return is_rocm(properties);
}

bool pins_through_shared_memory(const DeviceProperties& properties) {
    return is_intel_gpu(properties) &&
           contains(properties.extensions, "cl_intel_unified_shared_memory");
}

bool understates_largest_group(const DeviceProperties& properties) {
    return is_rocm(properties);
}

bool understates_shared_memory(const DeviceProperties& properties) {
    return is_rocm(properties) && properties.unified_memory &&
           properties.info.type == DeviceType::gpu;
}

bool share_pinned_memory(const DeviceProperties& one, const DeviceProperties& other) {
    const bool apart = is_rocm(one) || contains(one.info.platform, "Intel");
    return one.platform == other.platform && (one.id == other.id || !apart);
}

std::unique_lock<std::recursive_mutex> take_turn(const DeviceProperties& properties) {
    // Never destroyed, because a static scheduler's threads outlive it.
    static auto* const turn = new std::recursive_mutex;
    return is_oclgrind(properties) ? std::unique_lock(*turn)
                                   : std::unique_lock<std::recursive_mutex>();
}

bool may_block_an_enqueue(const DeviceProperties& properties) {
    const std::string& name = properties.info.name;
    return is_remote(properties) || is_oclgrind(properties) ||
           (is_pocl(properties) && (name.starts_with("basic") || name.starts_with("cpu-minimal")));
}

std::string_view anonymous_source(const DeviceProperties& properties) {
    return is_oclgrind(properties) ? "input.cl" : "<kernel>";
}

bool has_slow_callbacks(const DeviceProperties& properties) {
    return is_nvidia(properties) || contains(properties.info.vendor, "NVIDIA");
}

bool fails_everything_after_a_fault(const DeviceProperties& properties) {
    return is_nvidia(properties) && !is_pocl(properties);
}

bool can_chain_submitted_commands(const DeviceProperties& properties) {
    return is_nvidia(properties) && !is_pocl(properties);
}

bool shares_host_memory(const DeviceProperties& properties) {
    return (properties.unified_memory || properties.info.type == DeviceType::cpu) &&
           !is_remote(properties);
}

bool runs_on_host_cores(const DeviceProperties& properties) {
    return properties.info.type == DeviceType::cpu && !is_remote(properties);
}

bool can_call_kernels_with_locals(const DeviceProperties& properties) {
    return is_nvidia(properties) && !is_pocl(properties);
}

bool needs_kernels_inlined(const DeviceProperties& properties) {
    // A remote device's driver may be ROCm.
    return is_rocm(properties) ||
           (is_remote(properties) && contains(properties.info.vendor, "Advanced Micro"));
}

bool crashes_on_recast_pointers(const DeviceProperties& properties) {
    return is_rusticl(properties);
}

bool may_run_uneven_groups(const DeviceProperties& properties) {
    return !is_pocl(properties) ||
           (is_remote(properties) && !contains(properties.device_version, "PoCL"));
}

bool compiles_at_launch(const DeviceProperties& properties) {
    return is_pocl(properties) && !is_remote(properties);
}

bool gains_from_original_kernels(const DeviceProperties& properties) {
    return !compiles_at_launch(properties) && !hides_refused_launches(properties);
}

bool miscounts_kernel_variants(const DeviceProperties& properties) {
    if (!is_pocl(properties)) {
        return false;
    }
    // For a remote device it is the server's driver that counts.
    if (is_remote(properties) && !contains(properties.device_version, "PoCL")) {
        return false;
    }
    const std::string_view version = properties.driver_version;
    int major = 0;
    std::from_chars(version.data(), version.data() + version.size(), major);
    return major < 6;
}

bool assumes_small_offsets(const DeviceProperties& properties) {
    return is_pocl(properties);
}

bool may_be_a_cache_collision(const DeviceProperties& properties, std::string_view log) {
    return is_pocl(properties) && contains(log, "failed to build the program") &&
           !contains(log, "error");
}

bool may_be_a_kernel_without_parameters(const DeviceProperties& properties, std::string_view log) {
    return contains(properties.info.vendor, "NVIDIA") && contains(log, "Parsing error near '}'");
}

bool cannot_copy_to_1d_arrays(const DeviceProperties& properties) {
    return contains(properties.info.vendor, "NVIDIA");
}

bool is_generic_platform(const DeviceProperties& properties) {
    return contains(properties.info.platform, "Portable Computing Language") ||
           is_rusticl(properties) || contains(properties.info.platform, "Clover") ||
           contains(properties.info.platform, "clvk") ||
           contains(properties.info.platform, "OpenCLOn12");
}

bool is_a_block(std::string_view kernel) {
    return kernel.starts_with("__") && contains(kernel, "_block_invoke");
}

std::string name_as_written(const std::string& reported) {
    return reported.substr(reported.starts_with(rename_prefix) ? rename_prefix.size() : 0);
}

} // namespace clsched::device::quirks
