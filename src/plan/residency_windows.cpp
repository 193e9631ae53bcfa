// Which parts of which buffers have memory on each device.

#include "plan/residency.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace clsched::plan {
namespace {

bool overlap(const Access& a, const Access& b) {
    return a.buffer == b.buffer && a.begin < b.end && b.begin < a.end;
}

/// Joins those that overlap.
void join(Accesses& ranges) {
    std::ranges::sort(ranges, {},
                      [](const Access& range) { return std::pair(range.buffer, range.begin); });
    Accesses joined;
    for (const Access& range : ranges) {
        if (!joined.empty() && overlap(joined.back(), range)) {
            joined.back().end = std::max(joined.back().end, range.end);
        } else if (range.size() > 0) {
            joined.push_back(range);
        }
    }
    ranges = std::move(joined);
}

std::uint64_t total_size(const Accesses& ranges) {
    return std::transform_reduce(ranges.begin(), ranges.end(), std::uint64_t{0}, std::plus{},
                                 [](const Access& range) { return range.size(); });
}

} // namespace

const Residency::Holding* Residency::holding_for(DeviceId device, const Access& access) const {
    const auto& planned = devices_[device].planned;
    const auto after = planned.upper_bound({access.buffer, access.begin});
    if (after == planned.begin()) {
        return nullptr;
    }
    const auto& [key, holding] = *std::prev(after);
    return key.first == access.buffer && access.end <= holding.window.end ? &holding : nullptr;
}

Residency::Holding& Residency::use(DeviceId device, const Access& access, BatchId operation) {
    Device& record = devices_[device];
    Holding& holding = std::prev(record.planned.upper_bound({access.buffer, access.begin}))->second;
    if (!holding.users.empty() && holding.users.back() == operation) {
        return holding;
    }
    follow(operation, holding.allocation);
    note(holding.users, operation);
    auto node = record.by_age.extract(holding.used_at);
    node.key() = holding.used_at = ++count_;
    record.by_age.insert(record.by_age.end(), std::move(node));
    return holding;
}

std::uint64_t Residency::allocated(DeviceId device) const {
    std::uint64_t bytes = 0;
    for (const auto& [key, window] : devices_[device].settled) {
        bytes += window.size();
    }
    return bytes;
}

bool Residency::crowds(DeviceId device, std::uint64_t transient, std::uint64_t budget) const {
    const Device& record = devices_[device];
    return (record.planned_bytes > 0 && record.planned_bytes + transient > budget) ||
           (transient > 0 && is_making_room(record));
}

bool Residency::is_making_room(const Device& device) const {
    return std::ranges::any_of(device.making_room,
                               [&](BatchId id) { return operations_.contains(id); });
}

/// The windows that the batch should run in. Generous ones keep what is there, and spare later
/// batches a move to another window, which takes the data through the host.
Accesses Residency::windows_for(const Demand& demand, bool generous) const {
    Accesses windows;
    std::uint64_t in_use = devices_[demand.device].planned_bytes;
    for (const Access& access : demand.accesses) {
        if (access.size() == 0) {
            continue;
        }
        const std::uint64_t bytes = buffers_.at(access.buffer).bytes;
        Access window = access;
        const Holding* holding = generous ? holding_for(demand.device, access) : nullptr;
        if (holding != nullptr) {
            window = {access.buffer, holding->window.begin, holding->window.end};
        } else if (generous && bytes <= demand.largest_allocation &&
                   in_use + bytes <= demand.budget / 2) {
            window = {access.buffer, 0, bytes};
            in_use += bytes;
        } else if (generous) {
            for (const Access& hint : demand.hints) {
                if (overlap(hint, access)) {
                    window = {access.buffer, std::min(window.begin, hint.begin),
                              std::max(window.end, hint.end)};
                }
            }
        }
        window.begin -= window.begin % array_alignment;
        window.end = std::min(bytes, window.end + (-window.end % array_alignment));
        windows.push_back(window);
    }
    join(windows);
    return windows;
}

void Residency::make_room(const Demand& demand) {
    Device& device = devices_[demand.device];
    Accesses wanted = windows_for(demand, true);
    if (total_size(wanted) + demand.transient > demand.budget ||
        std::ranges::any_of(wanted, [&](const Access& range) {
            return range.size() > demand.largest_allocation;
        })) {
        wanted = windows_for(demand, false);
    }
    Accesses missing;
    std::size_t kept = 0;
    for (const Access& range : wanted) {
        const Holding* holding = holding_for(demand.device, range);
        if (holding != nullptr && holding->window.size() == range.size()) {
            use(demand.device, range, demand.batch);
            ++kept;
        } else {
            missing.push_back(range);
        }
    }
    for (const Access& range : missing) {
        for (auto after = device.planned.lower_bound({range.buffer, range.end});
             after != device.planned.begin();) {
            const auto& [key, holding] = *std::prev(after);
            if (key.first != range.buffer || holding.window.end <= range.begin) {
                break;
            }
            evict(demand.device, key);
        }
    }
    if (!missing.empty() || crowds(demand.device, demand.transient, demand.budget)) {
        // Room for a pipeline of such batches, and for what the driver needs itself.
        const std::uint64_t spare =
            std::max({demand.transient, std::min(3 * demand.transient, demand.budget / 4),
                      demand.budget / 32});
        const std::uint64_t adding = total_size(missing) + spare;
        while (device.planned_bytes + adding > demand.budget && device.planned.size() > kept) {
            evicting_ = true;
            // The batch's own were used last, and a write-back only refreshes what then goes.
            evict(demand.device, device.by_age.begin()->second);
        }
    }
    for (const Access& range : missing) {
        allocate(demand, range);
    }
    if (demand.transient > 0) {
        for (const BatchId earlier : device.making_room) {
            follow(demand.batch, earlier);
        }
    }
}

void Residency::evict(DeviceId device, Key key) {
    Device& record = devices_[device];
    const Holding& holding = record.planned.at(key);
    const Access bytes{key.first, holding.window.begin, holding.window.end};
    Buffer& buffer = buffers_.at(key.first);
    if (!buffer.dropped) {
        write_back(bytes, device);
    }
    const BatchId id = add_errand(Command::Kind::free, device, holding.window, bytes);
    follow(id, holding.allocation);
    for (const BatchId user : holding.users) {
        follow(id, user);
    }
    buffer.planned.change(bytes.begin, bytes.end, [&](auto, auto, Planned& run) {
        // What is out of date in the plan is needed again if its successor is never written.
        follow(id, run.writer);
        if (const auto copy = std::ranges::find(run.copies, device, &Planned::Copy::device);
            copy != run.copies.end()) {
            run.copies.erase(copy);
        }
    });
    note(record.releases, id);
    note(record.making_room, id);
    record.planned_bytes -= bytes.size();
    record.by_age.erase(holding.used_at);
    record.planned.erase(key);
    release_if_free(id);
}

void Residency::evict_all(BufferId buffer) {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
        const auto& planned = devices_[DeviceId{i}].planned;
        for (auto next = planned.lower_bound({buffer, 0});
             next != planned.end() && next->first.first == buffer;) {
            evict(DeviceId{i}, (next++)->first);
        }
    }
}

void Residency::allocate(const Demand& demand, const Access& bytes) {
    Device& device = devices_[demand.device];
    const Allocation window{AllocationId{++count_}, bytes.begin, bytes.end};
    const BatchId id = add_errand(Command::Kind::allocate, demand.device, window, bytes);
    const Key key{bytes.buffer, bytes.begin};
    device.planned.emplace(key, Holding{window, id, {}, count_});
    device.by_age.emplace(count_, key);
    device.planned_bytes += window.size();
    if (is_making_room(device)) {
        // It stands in for these from now on, or a long queue of evictions would cost its square.
        for (const BatchId earlier : std::exchange(device.making_room, {id})) {
            follow(id, earlier);
        }
    }
    for (const BatchId borrower : device.borrowers) {
        const auto found = operations_.find(borrower);
        if (found != operations_.end() &&
            device.planned_bytes + found->second.transient > demand.budget) {
            follow(id, borrower);
        }
    }
    release_if_free(id);
}

} // namespace clsched::plan
