#include "device/driver/selection.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <locale>

namespace clsched {
namespace device {
namespace {

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

bool matches(const DeviceInfo& device, std::string_view entry) {
    const std::locale& plain = std::locale::classic();
    for (const DeviceType type : {DeviceType::gpu, DeviceType::cpu, DeviceType::accelerator}) {
        if (boost::iequals(entry, to_string(type), plain)) {
            return device.type == type;
        }
    }
    long long index = 0;
    const auto [end, error] = std::from_chars(entry.data(), entry.data() + entry.size(), index);
    const bool is_number = error == std::errc{} && end == entry.data() + entry.size();
    // A longer number may also be a model's, as in "4090".
    if (is_number && (entry.size() <= 2 || std::cmp_equal(index, device.index))) {
        return std::cmp_equal(index, device.index);
    }
    return boost::iequals(entry, "all", plain) || boost::icontains(device.name, entry, plain) ||
           boost::icontains(device.vendor, entry, plain) ||
           boost::icontains(device.platform, entry, plain);
}

using Entries = std::vector<std::string_view>;

/// Whether the comma at the end of `before` is part of a name, as in "llvmpipe (LLVM 15, 256 bits)"
/// and "Advanced Micro Devices, Inc.". Those two forms count even where no such device is present.
bool comma_is_in_a_name(std::string_view before, std::string_view both,
                        std::span<const DeviceProperties> devices) {
    const std::string_view after = trim(both.substr(before.size() + 1));
    const std::string_view name = trim(trim(both).substr(trim(both).starts_with('!') ? 1 : 0));
    return std::ranges::count(before, '(') >
               std::ranges::count(before, ')') +
                   (after.find(')') == std::string_view::npos ? 1 : 0) ||
           boost::iequals(after, "Inc.", std::locale::classic()) ||
           (!after.empty() && !trim(before).empty() &&
            std::ranges::any_of(devices, [&](const DeviceProperties& device) {
                return matches(device.info, name);
            }));
}

Entries split_filter(std::string_view filter, std::span<const DeviceProperties> devices) {
    Entries entries;
    while (!filter.empty()) {
        std::size_t end = std::min(filter.find(','), filter.size());
        while (end < filter.size()) {
            const std::size_t next = std::min(filter.find(',', end + 1), filter.size());
            if (!comma_is_in_a_name(filter.substr(0, end), filter.substr(0, next), devices)) {
                break;
            }
            end = next;
        }
        entries.push_back(trim(filter.substr(0, end)));
        filter.remove_prefix(std::min(end + 1, filter.size()));
    }
    return entries;
}

enum class Verdict : std::uint8_t { chosen, unmentioned, excluded };

/// `names(entry, excluding)` says whether an entry is about the thing to be judged.
Verdict judge_by(const Entries& filter, const auto& names) {
    bool any_inclusion = false;
    bool included = false;
    for (const std::string_view entry : filter) {
        if (entry.starts_with('!')) {
            const std::string_view unwanted = trim(entry.substr(1));
            if (!unwanted.empty() && names(unwanted, true)) {
                return Verdict::excluded;
            }
        } else if (!entry.empty()) {
            any_inclusion = true;
            included |= names(entry, false);
        }
    }
    return included || !any_inclusion ? Verdict::chosen : Verdict::unmentioned;
}

Verdict judge(const DeviceInfo& device, const Entries& filter) {
    return judge_by(
        filter, [&](std::string_view entry, bool /*excluding*/) { return matches(device, entry); });
}

/// Whether the filter excludes this index, and so means the card under any platform.
bool excludes_card(std::size_t index, const Entries& filter) {
    DeviceInfo anonymous;
    anonymous.index = index;
    anonymous.type = DeviceType::accelerator;
    return judge(anonymous, filter) == Verdict::excluded;
}

} // namespace

std::vector<std::size_t> select(std::span<const DeviceProperties> devices, std::string_view text) {
    const Entries filter = split_filter(text, devices);
    std::vector<std::size_t> chosen;
    std::vector<std::size_t> cards;
    for (std::size_t i = 0; i < devices.size(); ++i) {
        const DeviceProperties& properties = devices[i];
        const std::size_t card = properties.same_as.value_or(properties.info.index);
        const bool repeat = properties.same_as && (std::ranges::find(cards, card) != cards.end() ||
                                                   excludes_card(card, filter));
        if (!repeat && judge(properties.info, filter) == Verdict::chosen) {
            chosen.push_back(i);
            cards.push_back(card);
        }
    }
    return chosen;
}

bool selects_host(std::span<const DeviceProperties> devices, std::string_view filter) {
    return judge_by(split_filter(filter, devices), [](std::string_view entry, bool excluding) {
               const auto is = [&](const char* word) {
                   return boost::iequals(entry, word, std::locale::classic());
               };
               // Whoever keeps work off the CPU wants its cores for something else.
               return is("host") || is("all") || (excluding && is("cpu"));
           }) == Verdict::chosen;
}

std::string filter_or_environment(const std::string& filter) {
    const char* variable = std::getenv("CLSCHED_DEVICES"); // NOLINT(concurrency-mt-unsafe)
    return filter.empty() && variable != nullptr ? variable : filter;
}

std::string explain_no_match(std::span<const DeviceProperties> devices,
                             std::span<const Skipped> skipped, std::string_view filter) {
    if (skipped.size() == 1 && skipped.front().reason == after_fork) {
        return after_fork;
    }
    std::string text;
    if (devices.empty()) {
        text = "no OpenCL device was found. Install your GPU vendor's OpenCL driver "
               "(nvidia-opencl-icd, rocm-opencl-icd or intel-opencl-icd), or PoCL to use the CPU "
               "(apt install pocl-opencl-icd)";
    } else {
        text = fmt::format("the device filter \"{}\" matches nothing. Use all, gpu, cpu, "
                           "accelerator, or an index or part of a name from:",
                           filter);
    }
    for (const DeviceProperties& properties : devices) {
        text += fmt::format("\n  {}: {} ({}, {})", properties.info.index, properties.info.name,
                            to_string(properties.info.type), properties.info.platform);
    }
    for (const Skipped& entry : skipped) {
        text += fmt::format("\n  skipped {}: {}", entry.name, entry.reason);
    }
    return text;
}

std::string describe(const DeviceInfo& device) {
    return fmt::format("device {} ({})", device.index, device.name);
}

} // namespace device

std::string_view to_string(DeviceType type) noexcept {
    switch (type) {
    case DeviceType::gpu: return "gpu";
    case DeviceType::cpu: return "cpu";
    case DeviceType::accelerator: break;
    }
    return "accelerator";
}

std::vector<DeviceInfo> devices(const Filter& filter) {
    const device::Inventory inventory = device::discover();
    std::vector<DeviceInfo> chosen;
    for (const std::size_t position : device::select(inventory.devices, filter.text())) {
        chosen.push_back(inventory.devices[position].info);
    }
    return chosen;
}

} // namespace clsched
