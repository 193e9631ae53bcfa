#include "cli/devices_command.hpp"

#include "device/driver/quirks.hpp"
#include "device/driver/selection.hpp"
#include "support/bytes.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <vector>

namespace clsched::cli {
namespace {

using device::DeviceProperties;
using device::Skipped;

struct Listing {
    std::vector<DeviceProperties> used;
    std::vector<Skipped> skipped;
};

Listing make_listing(const device::Inventory& inventory, const std::string& filter) {
    const std::vector<std::size_t> chosen = device::select(inventory.devices, filter);
    Listing listing;
    for (const DeviceProperties& properties : inventory.devices) {
        const std::string name =
            device::describe(properties.info) + " of " + properties.info.platform;
        if (std::ranges::binary_search(chosen, properties.info.index)) {
            listing.used.push_back(properties);
        } else if (properties.same_as) {
            listing.skipped.push_back(
                {name, fmt::format("it is the same card as device {}", *properties.same_as)});
        } else {
            listing.skipped.push_back(
                {name, fmt::format("the filter \"{}\" leaves it out", filter)});
        }
    }
    listing.skipped.insert(listing.skipped.end(), inventory.skipped.begin(),
                           inventory.skipped.end());
    return listing;
}

const char* completion_of(const DeviceProperties& properties) {
    return device::quirks::has_slow_callbacks(properties) ? "poll" : "callback";
}

void print_json(const Listing& listing) {
    using Json = nlohmann::ordered_json;
    Json json{{"devices", Json::array()}, {"skipped", Json::array()}};
    for (const DeviceProperties& properties : listing.used) {
        json["devices"].push_back(
            {{"index", properties.info.index},
             {"name", properties.info.name},
             {"vendor", properties.info.vendor},
             {"platform", properties.info.platform},
             {"type", to_string(properties.info.type)},
             {"memory_bytes", properties.info.memory_bytes},
             {"driver", properties.driver_version},
             {"shares_host_memory", device::quirks::shares_host_memory(properties)},
             {"completion", completion_of(properties)}});
    }
    for (const Skipped& skipped : listing.skipped) {
        json["skipped"].push_back({{"name", skipped.name}, {"reason", skipped.reason}});
    }
    fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_text(const Listing& listing) {
    for (const DeviceProperties& properties : listing.used) {
        fmt::print("{}: {}\n   {}, {:.1f} GiB{}, completion by {}\n   {}, {}, driver {}\n",
                   properties.info.index, properties.info.name, to_string(properties.info.type),
                   static_cast<double>(properties.info.memory_bytes) / (kib * mib),
                   device::quirks::shares_host_memory(properties) ? " shared with the host" : "",
                   completion_of(properties), properties.info.vendor, properties.info.platform,
                   properties.driver_version);
    }
    for (const Skipped& skipped : listing.skipped) {
        fmt::print("skipped {}: {}\n", skipped.name, skipped.reason);
    }
}

} // namespace

int list_devices(const std::string& given_filter, bool json) {
    const std::string filter = device::filter_or_environment(given_filter);
    const device::Inventory inventory = device::discover();
    const Listing listing = make_listing(inventory, filter);
    (json ? print_json : print_text)(listing);
    if (listing.used.empty()) {
        fmt::print(stderr, "clsched: {}\n",
                   device::explain_no_match(inventory.devices, {}, filter));
    }
    return listing.used.empty() ? 1 : 0;
}

} // namespace clsched::cli
