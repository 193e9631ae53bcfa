#include "runtime/configuration.hpp"

#include "device/driver/quirks.hpp"
#include "device/driver/selection.hpp"
#include "runtime/foreign/contexts.hpp"
#include "runtime/host/host.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <locale>
#include <thread>

namespace clsched::runtime {
namespace {

constexpr int most_exec_queues = 64;
/// Work-items that a GPU's compute unit needs to hide its latencies.
constexpr std::uint64_t items_per_compute_unit = 1024;
/// Copying less is cheaper than making a buffer for it.
constexpr std::uint64_t least_borrowed = 256 * kib;

void require(bool holds, const char* option, const char* rule, auto value) {
    if (!holds) {
        throw Error(errc::invalid_argument,
                    fmt::format("{} must be {}, but is {}", option, rule, value));
    }
}

bool check_from_environment() {
    const char* variable = std::getenv("CLSCHED_CHECK"); // NOLINT(concurrency-mt-unsafe)
    const std::string value = boost::to_lower_copy(std::string(variable == nullptr ? "" : variable),
                                                   std::locale::classic());
    const bool on = value == "1" || value == "true" || value == "on" || value == "yes";
    require(on || value.empty() || value == "0" || value == "false" || value == "off" ||
                value == "no",
            "CLSCHED_CHECK", "1 or 0", value);
    return on;
}

/// A program's later schedulers must not overwrite the first one's trace.
std::string trace_from_environment() {
    const char* variable = std::getenv("CLSCHED_TRACE"); // NOLINT(concurrency-mt-unsafe)
    if (variable == nullptr || *variable == '\0') {
        return "";
    }
    static std::atomic<unsigned> count = 0;
    std::filesystem::path path = variable;
    if (const unsigned number = ++count; number > 1) {
        path.replace_extension(fmt::format("{}{}", number, path.extension().string()));
    }
    return path.string();
}

Options resolve(Options options) {
    require(options.exec_queues >= 1 && options.exec_queues <= most_exec_queues,
            "Options::exec_queues", "from 1 to 64", options.exec_queues);
    require(options.retries >= 0, "Options::retries", "at least 0", options.retries);
    require(options.hang_timeout.count() >= 0, "Options::hang_timeout", "at least 0 seconds",
            options.hang_timeout.count());
    if (std::isinf(options.hang_timeout.count())) {
        options.hang_timeout = {};
    }
    options.devices = device::filter_or_environment(options.devices.text());
    options.trace = options.trace.empty() ? trace_from_environment() : options.trace;
    options.check = options.check || check_from_environment();
    return options;
}

std::vector<device::DeviceProperties> choose_devices(const Options& options,
                                                     std::string& why_none) {
    const device::Inventory inventory = device::discover();
    std::vector<device::DeviceProperties> chosen;
    for (const std::size_t position : device::select(inventory.devices, options.devices.text())) {
        chosen.push_back(inventory.devices[position]);
        chosen.back().same_as.reset();
    }
    if (chosen.empty()) {
        why_none =
            device::explain_no_match(inventory.devices, inventory.skipped, options.devices.text());
        if (!device::selects_host(inventory.devices, options.devices.text())) {
            throw Error(errc::no_device, why_none);
        }
    }
    return chosen;
}

work::CommonLimits common_limits(std::span<const device::DeviceProperties> devices,
                                 const Options& options) {
    work::CommonLimits limits{UINT64_MAX, UINT64_MAX};
    for (const device::DeviceProperties& device : devices) {
        limits.largest_group =
            std::min({limits.largest_group, device.largest_group, device.largest_group_sides[0]});
        limits.memory = std::min(limits.memory, memory_of(device, options));
        limits.largest_allocation = std::min(limits.largest_allocation, device.largest_allocation);
    }
    return limits;
}

} // namespace

Configuration configure(Options options) {
    Configuration configuration;
    configuration.options = resolve(std::move(options));
    configuration.devices = choose_devices(configuration.options, configuration.why_no_devices);
    adopt_contexts(std::exchange(configuration.options.contexts, {}), configuration);
    configuration.limits = common_limits(configuration.devices, configuration.options);
    return configuration;
}

std::string Configuration::describe(plan::DeviceId device) const {
    return device::describe((*this)[device].info);
}

std::uint64_t memory_of(const device::DeviceProperties& device, const Options& options) {
    return options.memory_limit == 0 ? device.info.memory_bytes
                                     : std::min(options.memory_limit, device.info.memory_bytes);
}

device::Settings settings_for(const device::DeviceProperties& device, const Options& options) {
    device::Settings settings;
    settings.exec_queues = static_cast<unsigned>(options.exec_queues);
    settings.memory_limit = memory_of(device, options);
    settings.callbacks = options.completion == Completion::automatic
                             ? !device::quirks::has_slow_callbacks(device)
                             : options.completion == Completion::callback;
    return settings;
}

std::vector<plan::DeviceSpec> specs_for(const Configuration& configuration) {
    const Options& options = configuration.options;
    std::vector<plan::DeviceSpec> specs;
    for (const device::DeviceProperties& device : configuration.devices) {
        plan::DeviceSpec& spec = specs.emplace_back();
        spec.on_host_cores = device::quirks::runs_on_host_cores(device);
        spec.shares_memory = device::quirks::shares_host_memory(device);
        // A chunk takes a quarter of this at most, and then fits one allocation.
        spec.memory = product_up_to(device.largest_allocation, 4, memory_of(device, options));
        spec.largest_allocation = device.largest_allocation;
        // ROCm puts what does not fit the card in the host's memory, and reports no shortage.
        if (device.free_memory) {
            spec.spills_at = *device.free_memory - (*device.free_memory / 16);
        }
        spec.exec_queues = static_cast<unsigned>(options.exec_queues);
        spec.pauses_between_chunks = device::quirks::sends_commands_singly(device);
        if (device.dedicated_local_memory && !spec.on_host_cores) {
            spec.width_in_groups = device.compute_units;
            spec.width_in_items = device.compute_units * items_per_compute_unit;
        } else if (device::quirks::is_remote(device)) {
            spec.width_in_groups = device.compute_units;
        } else {
            // A runtime may count more threads than the process has cores to run them on.
            spec.width_in_groups = std::min<std::uint64_t>(
                device.compute_units, std::max(1U, std::thread::hardware_concurrency()));
        }
    }
    specs.resize(specs.size() + Host::step_threads(),
                 {.on_host_cores = true, .shares_memory = true, .is_host = true});
    return specs;
}

inference::Machine machine_of(const Configuration& configuration) {
    inference::Machine machine{configuration.limits, configuration.devices.size(),
                               configuration.options.check};
    for (const device::DeviceProperties& device : configuration.devices) {
        machine.extensions.push_back(device.extensions);
        machine.has_narrow_pointers |= device.address_bits < 64;
    }
    return machine;
}

void borrow_where_safe(work::BoundTask& task, work::Steps steps,
                       const device::DeviceProperties& device, const Options& options) {
    const auto is_large = [](const work::Array& array) { return array.bytes() >= least_borrowed; };
    // Borrowed memory cannot be taken back from a device that is abandoned, does not count against
    // a limit, and is one buffer that two queues may not write at once.
    if (std::ranges::none_of(task.arrays, is_large) ||
        !device::quirks::runs_on_host_cores(device) || options.hang_timeout.count() > 0 ||
        options.memory_limit != 0 || options.exec_queues > 1 || task.uses_buffers() ||
        task.has_counted_results()) {
        return;
    }
    std::size_t alignment = 1;
    for (const detail::Step& step : steps) {
        alignment = std::max(alignment, step.kernel->source->survey.alignment);
    }
    for (work::Array& array : task.arrays) {
        array.borrowed = array.host != nullptr && !array.reduction && !array.constant &&
                         !array.exposed && is_large(array) &&
                         array.bytes() <= device.largest_allocation &&
                         reinterpret_cast<std::uintptr_t>(array.host) % alignment == 0;
    }
}

} // namespace clsched::runtime
