// The tests' controls, and the faults that they set.

#include "machine.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <utility>

namespace vgpu {

Machine& machine() {
    // Never destroyed, because queues' threads may run on while the process exits.
    static auto* const only = new Machine;
    return *only;
}

double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

void sleep_until(double when) {
    std::this_thread::sleep_for(std::chrono::duration<double>(when - now()));
}

namespace {

thread_local unsigned driver_depth = 0;

} // namespace

InDriver::InDriver() {
    ++driver_depth;
}

InDriver::~InDriver() {
    --driver_depth;
}

bool is_in_driver() {
    return driver_depth > 0;
}

bool& in_callback() {
    static thread_local bool inside = false;
    return inside;
}

void violate(const std::string& what, cl_int code) {
    machine().violations.push_back(what);
    throw Error{code};
}

std::optional<Fault> meet_fault(Lock& lock, Device& device, Context* context, Stage stage,
                                std::uint64_t first, std::uint64_t count) {
    std::optional<Fault> met;
    for (Fault& fault : machine().faults) {
        if (fault.stage != stage || fault.device.value_or(device.index) != device.index ||
            (fault.item && *fault.item - first >= count)) {
            continue;
        }
        if (fault.after > 0) {
            --fault.after;
        } else if (!met) {
            --fault.times;
            met = fault;
        }
    }
    std::erase_if(machine().faults, [](const Fault& fault) { return fault.times == 0; });
    if (!met) {
        return met;
    }
    ++device.statistics.faults;
    if (device.gpu.vendor == Vendor::amd && met->followers == Followers::fail) {
        met->followers = Followers::run_anyway;
    }
    met->kills_context |= device.gpu.vendor == Vendor::nvidia && stage == Stage::kernel &&
                          met->trouble == Trouble::failure;
    if (met->trouble == Trouble::refusal) {
        if (met->kills_context && context != nullptr) {
            context->dead = met->error;
        }
        throw Error{met->error};
    }
    if (met->trouble == Trouble::hang_in_call) {
        device.changed.wait(lock, [wakes = machine().wakes] { return machine().wakes != wakes; });
        return std::nullopt;
    }
    return met;
}

Gpu amd(Gpu gpu) {
    gpu.vendor = Vendor::amd;
    gpu.platform = "AMD Accelerated Parallel Processing";
    gpu.name = "gfx1030";
    gpu.board = "AMD Radeon RX 6800";
    return gpu;
}

Gpu nvidia(Gpu gpu) {
    gpu.vendor = Vendor::nvidia;
    gpu.platform = "NVIDIA CUDA";
    gpu.name = "NVIDIA GeForce RTX 4070";
    gpu.callbacks = gpu.callbacks == Callbacks::prompt ? Callbacks::late : gpu.callbacks;
    gpu.shortage =
        gpu.shortage == Shortage::at_creation ? Shortage::at_first_enqueue : gpu.shortage;
    return gpu;
}

void install() {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&machine), &self);
    // NOLINTBEGIN(concurrency-mt-unsafe): it is called before any thread starts.
    setenv("OPENCL_LAYERS", self.dli_fname, 1);
    // This PoCL device runs a kernel on the calling thread, with no pool of its own to wake.
    setenv("POCL_DEVICES", "basic", 1);
    unsetenv("CLSCHED_DEVICES");
    // NOLINTEND(concurrency-mt-unsafe)
}

bool loaded() {
    const Lock lock(machine().mutex);
    return machine().next != nullptr;
}

void configure(const std::vector<Gpu>& gpus, const std::vector<std::string>& empty_platforms,
               const std::vector<std::string>& broken_platforms) {
    Machine& all = machine();
    const Lock lock(all.mutex);
    all.platforms.clear();
    all.devices.clear();
    all.faults.clear();
    all.clock_start = unlimited;
    all.caller = std::this_thread::get_id();
    const auto platform = [&](const std::string& name, bool broken) {
        const auto known = std::ranges::find(all.platforms, name, &Platform::name);
        return known != all.platforms.end()
                   ? *known
                   : all.platforms.emplace_back(
                         &all.all_platforms.emplace_back(Platform{name, broken}));
    };
    for (const std::string& name : broken_platforms) {
        platform(name, true);
    }
    for (const std::string& name : empty_platforms) {
        platform(name, false);
    }
    for (const Gpu& gpu : gpus) {
        Device& device = all.all_devices.emplace_back();
        device.gpu = gpu;
        device.index = all.devices.size();
        device.platform = platform(gpu.platform, false);
        device.platform->vendor = gpu.vendor;
        all.devices.push_back(&device);
    }
}

void start_clock() {
    const Lock lock(machine().mutex);
    machine().clock_start = now();
}

void inject(const Fault& fault) {
    const Lock lock(machine().mutex);
    machine().faults.push_back(fault);
}

void heal() {
    const Lock lock(machine().mutex);
    machine().faults.clear();
}

void wake() {
    const Lock lock(machine().mutex);
    ++machine().wakes;
    for (Device& device : machine().all_devices) {
        device.changed.notify_all();
    }
}

Statistics statistics(std::size_t device) {
    const std::scoped_lock lock(machine().mutex, machine().accounts);
    return machine().devices.at(device)->statistics;
}

std::size_t live_objects() {
    const Lock lock(machine().mutex);
    return machine().objects.size();
}

std::vector<std::string> take_violations() {
    const Lock lock(machine().mutex);
    return std::exchange(machine().violations, {});
}

} // namespace vgpu
