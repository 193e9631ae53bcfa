#include "runtime/tables/short_path.hpp"

#include "device/driver/quirks.hpp"

#include <algorithm>

namespace clsched::runtime {

ShortPath::ShortPath(const Configuration& configuration, const plan::DevicePool& pool,
                     const DeviceTable& devices, const JobTable& jobs)
    : pool_(pool), devices_(devices), jobs_(jobs) {
    for (const plan::DeviceId device : devices.ids()) {
        // A thread that hangs in a driver is abandoned, and the application's cannot be.
        if (configuration.options.hang_timeout.count() == 0 &&
            !device::quirks::may_block_an_enqueue(configuration[device])) {
            open_to_.push_back(device);
        }
    }
}

std::optional<plan::DeviceId> ShortPath::brief_device() const {
    std::optional<plan::DeviceId> busy;
    // A CPU beside a GPU may still be running a trial that nobody waits for.
    for (const bool on_host_cores : {false, true}) {
        for (const plan::DeviceId device : devices_.ids()) {
            if (devices_[device].load > 0 && pool_[device].spec.on_host_cores == on_host_cores &&
                std::exchange(busy, device)) {
                return std::nullopt;
            }
        }
        if (busy) {
            break;
        }
    }
    if (!busy || !std::ranges::binary_search(open_to_, *busy)) {
        return std::nullopt;
    }
    plan::Seconds left = pool_[*busy].placed_time;
    for (const plan::Batch* batch : pool_[*busy].batches) {
        left += batch->profile->devices[*busy].speed.trusted() ? batch->expected : plan::never;
    }
    return left < tuning::longest_short_path ? busy : std::nullopt;
}

bool ShortPath::admits() const {
    return jobs_.size() <= tuning::most_jobs_on_short_path && brief_device();
}

ShortPath::Help ShortPath::help() const {
    const std::optional<plan::DeviceId> device = brief_device();
    const bool feeds = device && jobs_.size() <= tuning::most_jobs_on_short_path;
    return {device.has_value(), feeds ? devices_[*device].worker : nullptr};
}

} // namespace clsched::runtime
