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

using device::Facts;
using device::Skipped;

struct Listing {
    std::vector<Facts> used;
    std::vector<Skipped> skipped;
};

Listing make_listing(const device::Inventory& inventory, const std::string& filter) {
    const std::vector<std::size_t> chosen = device::select(inventory.devices, filter);
    Listing listing;
    for (const Facts& facts : inventory.devices) {
        const std::string name = device::describe(facts.info) + " of " + facts.info.platform;
        if (std::ranges::binary_search(chosen, facts.info.index)) {
            listing.used.push_back(facts);
        } else if (facts.same_as) {
            listing.skipped.push_back(
                {name, fmt::format("it is the same card as device {}", *facts.same_as)});
        } else {
            listing.skipped.push_back(
                {name, fmt::format("the filter \"{}\" leaves it out", filter)});
        }
    }
    listing.skipped.insert(listing.skipped.end(), inventory.skipped.begin(),
                           inventory.skipped.end());
    return listing;
}

const char* completion_of(const Facts& facts) {
    return device::quirks::has_slow_callbacks(facts) ? "poll" : "callback";
}

void print_json(const Listing& listing) {
    using Json = nlohmann::ordered_json;
    Json json{{"devices", Json::array()}, {"skipped", Json::array()}};
    for (const Facts& facts : listing.used) {
        json["devices"].push_back(
            {{"index", facts.info.index},
             {"name", facts.info.name},
             {"vendor", facts.info.vendor},
             {"platform", facts.info.platform},
             {"type", to_string(facts.info.type)},
             {"memory_bytes", facts.info.memory_bytes},
             {"driver", facts.driver_version},
             {"shares_host_memory", device::quirks::shares_host_memory(facts)},
             {"completion", completion_of(facts)}});
    }
    for (const Skipped& skipped : listing.skipped) {
        json["skipped"].push_back({{"name", skipped.name}, {"reason", skipped.reason}});
    }
    fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_text(const Listing& listing) {
    for (const Facts& facts : listing.used) {
        fmt::print("{}: {}\n   {}, {:.1f} GiB{}, completion by {}\n   {}, {}, driver {}\n",
                   facts.info.index, facts.info.name, to_string(facts.info.type),
                   static_cast<double>(facts.info.memory_bytes) / (kib * mib),
                   device::quirks::shares_host_memory(facts) ? " shared with the host" : "",
                   completion_of(facts), facts.info.vendor, facts.info.platform,
                   facts.driver_version);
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
