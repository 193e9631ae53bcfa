// The order of operations, and what their ends do to the settled picture.

#include "plan/residency.hpp"

#include <algorithm>
#include <iterator>

namespace clsched::plan {

Residency::Buffer::Buffer(std::uint64_t size)
    : bytes(size), settled(size, {{host_memory}, nullptr}),
      planned(size, {{{host_memory, {}}}, {}, {}}) {}

void Residency::add(BufferId buffer, std::uint64_t bytes) {
    buffers_.try_emplace(buffer, bytes);
}

void Residency::drop(BufferId buffer) {
    buffers_.at(buffer).dropped = true;
    if (planning_) {
        evict_all(buffer);
        free_if_unused(buffer);
    }
}

void Residency::free_if_unused(BufferId buffer) {
    const auto holds_it = [&](const Device& device) {
        const auto first = device.settled.lower_bound({buffer, 0});
        return (first != device.settled.end() && first->first.first == buffer) ||
               std::ranges::any_of(device.releases, [&](BatchId id) {
                   const auto found = operations_.find(id);
                   return found != operations_.end() &&
                          found->second.command->bytes.buffer == buffer;
               });
    };
    if (planning_ && buffers_.at(buffer).dropped && std::ranges::none_of(devices_, holds_it)) {
        buffers_.erase(buffer);
        freed_.push_back(buffer);
    }
}

void Residency::follow(BatchId operation, BatchId earlier) {
    const auto found = earlier == operation ? operations_.end() : operations_.find(earlier);
    if (found == operations_.end()) {
        return;
    }
    Operation& first = found->second;
    Operation& second = operations_.at(operation);
    // A device's own queue keeps these in order, with no word from the host.
    const bool queued = !first.command && !second.command && first.device == second.device &&
                        first.device != host_memory;
    Ids& followers = queued ? first.after_start : first.after_end;
    if (!(queued && first.started) && (followers.empty() || followers.back() != operation)) {
        followers.push_back(operation);
        ++second.waiting_for;
    }
}

void Residency::note(Ids& ids, BatchId operation) const {
    if (!ids.empty() && ids.back() == operation) {
        return;
    }
    if (ids.size() == ids.capacity()) {
        const auto ended =
            std::ranges::remove_if(ids, [&](BatchId id) { return !operations_.contains(id); });
        ids.erase(ended.begin(), ended.end());
        ids.reserve(2 * ids.size());
    }
    ids.push_back(operation);
}

/// Every operation is made waiting for one thing more, which is this call.
void Residency::release_if_free(BatchId operation) {
    const auto found = operations_.find(operation);
    if (found != operations_.end() && --found->second.waiting_for == 0) {
        (found->second.command ? ready_errands_ : ready_).push_back(operation);
    }
}

void Residency::wake(const Ids& followers) {
    for (const BatchId follower : followers) {
        release_if_free(follower);
    }
}

BatchId Residency::add_errand(Command::Kind kind, DeviceId device, const Allocation& window,
                              const Access& bytes) {
    const BatchId id = next_id();
    Operation& operation = operations_[id];
    operation.device = device;
    operation.command = Command{id, kind, device, window, bytes, evicting_};
    operation.client = client_;
    operation.waiting_for = 1;
    return id;
}

nofail::vector<Command> Residency::take_errands() {
    nofail::vector<Command> commands;
    for (const BatchId id : std::exchange(ready_errands_, {})) {
        Operation& operation = operations_.at(id);
        operation.started = true;
        commands.push_back(*operation.command);
    }
    return commands;
}

std::optional<BatchId> Residency::client_of(BatchId command) const {
    const auto found = operations_.find(command);
    return found == operations_.end() ? std::nullopt : std::optional(found->second.client);
}

void Residency::start(BatchId batch) {
    Operation& operation = operations_.at(batch);
    operation.started = true;
    wake(std::exchange(operation.after_start, {}));
}

void Residency::succeed(BatchId operation) {
    if (const auto node = operations_.extract(operation)) {
        settle(node.mapped());
        wake(node.mapped().after_end);
    }
}

void Residency::settle(const Operation& operation) {
    for (const Access& access : operation.writes) {
        buffers_.at(access.buffer)
            .settled.assign(access.begin, access.end, {{operation.device}, nullptr});
    }
    if (!operation.command) {
        return;
    }
    const Command& command = *operation.command;
    const Access& bytes = command.bytes;
    const Key key{bytes.buffer, command.window.begin};
    switch (command.kind) {
    case Command::Kind::allocate:
        devices_[command.device].settled.emplace(key, command.window);
        break;
    case Command::Kind::free:
        devices_[command.device].settled.erase(key);
        forget_copy(command.device, bytes, nullptr);
        free_if_unused(bytes.buffer);
        break;
    case Command::Kind::upload:
    case Command::Kind::download:
        buffers_.at(bytes.buffer)
            .settled.change(bytes.begin, bytes.end, [&](auto, auto, Settled& run) {
                run.copies.push_back(command.kind == Command::Kind::upload ? command.device
                                                                           : host_memory);
            });
        break;
    }
}

void Residency::forget_copy(DeviceId device, const Access& bytes, const Cause& cause) {
    buffers_.at(bytes.buffer).settled.change(bytes.begin, bytes.end, [&](auto, auto, Settled& run) {
        if (const auto copy = std::ranges::find(run.copies, device); copy != run.copies.end()) {
            run.copies.erase(copy);
            has_losses_ |= run.copies.empty() && cause;
            run.loss = run.copies.empty() ? cause : nullptr;
        }
    });
}

void Residency::abandon(BatchId operation) {
    operations_.erase(operation);
}

void Residency::limit_writes(BatchId batch, const Accesses& accesses) {
    if (const auto found = operations_.find(batch); found != operations_.end()) {
        found->second.writes.clear();
        std::ranges::copy_if(accesses, std::back_inserter(found->second.writes), &Access::writes);
    }
}

/// Put off until the plan is made anew, since an earlier batch may yet settle the same bytes.
void Residency::poison(DeviceId device, const Accesses& accesses, const Cause& cause) {
    for (const Access& access : accesses) {
        if (access.writes) {
            spoilages_.push_back({device, access, cause});
        }
    }
}

bool Residency::lose(DeviceId device, const Cause& cause) {
    Device& record = devices_[device];
    const auto there = [&](const auto& entry) { return entry.second.device == device; };
    const bool involved = !record.settled.empty() || std::ranges::any_of(operations_, there);
    std::erase_if(operations_,
                  [&](const auto& entry) { return there(entry) && entry.second.started; });
    for (const auto& [key, window] : std::exchange(record.settled, {})) {
        forget_copy(device, {key.first, window.begin, window.end}, cause);
    }
    return involved;
}

nofail::vector<BatchId> Residency::drop_plan() {
    planning_ = false;
    ready_.clear();
    ready_errands_.clear();
    nofail::vector<BatchId> batches;
    std::erase_if(operations_, [&](const auto& entry) {
        if (!entry.second.started && !entry.second.command) {
            batches.push_back(entry.first);
        }
        return !entry.second.started;
    });
    std::ranges::sort(batches);
    return batches;
}

void Residency::start_anew() {
    planning_ = true;
    for (const Spoilage& spoilage : std::exchange(spoilages_, {})) {
        if (buffers_.contains(spoilage.bytes.buffer)) {
            forget_copy(spoilage.device, spoilage.bytes, spoilage.cause);
        }
    }
    for (Device& device : devices_) {
        Device fresh;
        for (const auto& [key, window] : device.settled) {
            const auto old = device.planned.find(key);
            const std::uint64_t used_at =
                old == device.planned.end() ? ++count_ : old->second.used_at;
            fresh.planned.emplace(key, Holding{window, {}, {}, used_at});
            fresh.by_age.emplace(used_at, key);
            fresh.planned_bytes += window.size();
        }
        fresh.settled = std::move(device.settled);
        device = std::move(fresh);
    }
    nofail::vector<BufferId> dropped;
    for (auto& entry : buffers_) {
        Buffer& buffer = entry.second;
        buffer.settled.read(0, buffer.bytes,
                            [&](std::uint64_t begin, std::uint64_t end, const Settled& run) {
                                Planned planned;
                                for (const DeviceId device : run.copies) {
                                    planned.copies.push_back({device, {}});
                                }
                                buffer.planned.assign(begin, end, std::move(planned));
                            });
        if (buffer.dropped) {
            dropped.push_back(entry.first);
        }
    }
    for (const BufferId buffer : dropped) {
        drop(buffer);
    }
}

nofail::vector<Residency::Run> Residency::runs(BufferId buffer) const {
    const Buffer& record = buffers_.at(buffer);
    nofail::vector<Run> runs;
    record.settled.read(
        0, record.bytes, [&](std::uint64_t begin, std::uint64_t end, const Settled& run) {
            runs.push_back({begin, end, std::ranges::count(run.copies, host_memory) > 0, run.loss});
        });
    return runs;
}

} // namespace clsched::plan
