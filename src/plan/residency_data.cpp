// Brings a batch its data, in the planned picture.

#include "plan/residency.hpp"

#include <algorithm>

namespace clsched::plan {

const Residency::Planned::Copy* Residency::Planned::on(DeviceId device) const {
    const auto copy = std::ranges::find(copies, device, &Copy::device);
    return copy == copies.end() ? nullptr : &*copy;
}

Cause Residency::loss(const Accesses& accesses) const {
    Cause cause;
    for (const Access& access : accesses) {
        const Buffer& buffer = buffers_.at(access.buffer);
        buffer.planned.read(
            access.begin, access.end, [&](std::uint64_t begin, std::uint64_t, const Planned& run) {
                if (access.reads && run.copies.empty()) {
                    buffer.settled.read(begin, begin + 1, [&](auto, auto, const Settled& settled) {
                        cause = settled.loss;
                    });
                }
            });
    }
    return cause;
}

Distance Residency::distance(const Accesses& accesses, DeviceId device) const {
    Distance distance;
    const auto visit = [&](const Access& access, std::uint64_t bytes, const Planned& run) {
        if (access.reads && run.on(device) == nullptr) {
            distance.to_fetch += device == host_memory ? 0 : bytes;
            distance.to_write_back += run.on(host_memory) == nullptr ? bytes : 0;
        }
        const auto writer = operations_.find(run.writer);
        if (writer != operations_.end() && writer->second.device != device &&
            writer->second.due > distance.due) {
            distance.due = writer->second.due;
            distance.writer = writer->first;
            distance.writers_device = writer->second.device;
        }
    };
    for (const Access& access : accesses) {
        buffers_.at(access.buffer)
            .planned.read(access.begin, access.end,
                          [&](std::uint64_t begin, std::uint64_t end, const Planned& run) {
                              visit(access, end - begin, run);
                          });
    }
    return distance;
}

Admission Residency::admit(const Demand& demand) {
    client_ = demand.batch;
    Operation& operation = operations_[demand.batch];
    operation.device = demand.device;
    operation.waiting_for = 1;
    if (demand.device != host_memory) {
        make_room(demand);
        devices_[demand.device].newest = demand.batch;
    }
    for (const Access& access : demand.accesses) {
        if (access.reads) {
            gather(access, demand.device);
        }
    }
    Admission admission;
    add_accesses(demand, admission);
    evicting_ = false;
    admission.traffic = std::exchange(traffic_, {});
    release_if_free(demand.batch);
    return admission;
}

std::optional<Admission> Residency::extend(const Demand& demand) {
    const Device& device = devices_[demand.device];
    const auto batch = operations_.find(demand.batch);
    if (device.newest != demand.batch || batch == operations_.end() || batch->second.started ||
        (demand.transient > 0 &&
         crowds(demand.device, batch->second.transient + demand.transient, demand.budget))) {
        return std::nullopt;
    }
    const auto harmless = [&](BatchId id) {
        const auto found = id == demand.batch ? operations_.end() : operations_.find(id);
        if (found == operations_.end()) {
            return true;
        }
        const Operation& other = found->second;
        return (!other.command && other.device == demand.device) ||
               std::ranges::count(other.after_end, demand.batch) > 0;
    };
    bool possible = true;
    for (const Access& access : demand.accesses) {
        const Holding* holding = holding_for(demand.device, access);
        possible &= access.size() == 0 || (holding != nullptr && harmless(holding->allocation));
        buffers_.at(access.buffer)
            .planned.read(access.begin, access.end, [&](auto, auto, const Planned& run) {
                const Planned::Copy* copy = run.on(demand.device);
                possible &= !access.reads || (copy != nullptr && harmless(copy->from));
                possible &= !access.writes ||
                            (harmless(run.writer) && std::ranges::all_of(run.readers, harmless));
            });
    }
    if (!possible) {
        return std::nullopt;
    }
    Admission admission;
    add_accesses(demand, admission);
    admission.waits = batch->second.waiting_for > 0;
    if (admission.waits) {
        std::erase(ready_, demand.batch);
    }
    return admission;
}

/// All that the batch reads has a planned copy on its device.
void Residency::add_accesses(const Demand& demand, Admission& admission) {
    const BatchId id = demand.batch;
    Operation& operation = operations_.at(id);
    operation.due = demand.due;
    operation.transient += demand.transient;
    for (const Access& access : demand.accesses) {
        if (demand.device != host_memory) {
            admission.windows.push_back(access.size() == 0 ? Allocation{}
                                                           : use(demand.device, access, id).window);
        }
        if (access.reads) {
            buffers_.at(access.buffer)
                .planned.change(access.begin, access.end, [&](auto, auto, Planned& run) {
                    follow(id, run.on(demand.device)->from);
                    note(run.readers, id);
                });
        }
    }
    for (const Access& access : demand.accesses) {
        if (!access.writes) {
            continue;
        }
        IntervalMap<Planned>& planned = buffers_.at(access.buffer).planned;
        planned.read(access.begin, access.end, [&](auto, auto, const Planned& run) {
            follow(id, run.writer);
            for (const BatchId reader : run.readers) {
                follow(id, reader);
            }
        });
        planned.assign(access.begin, access.end, {{{demand.device, id}}, id, {}});
        operation.writes.push_back(access);
    }
    if (demand.device != host_memory && demand.transient > 0) {
        note(devices_[demand.device].borrowers, id);
    }
}

void Residency::gather(const Access& access, DeviceId device) {
    Accesses missing;
    buffers_.at(access.buffer)
        .planned.read(access.begin, access.end,
                      [&](std::uint64_t begin, std::uint64_t end, const Planned& run) {
                          if (run.on(device) != nullptr) {
                              return;
                          }
                          if (missing.empty() || missing.back().end != begin) {
                              missing.push_back({access.buffer, begin, end});
                          }
                          missing.back().end = end;
                      });
    for (const Access& bytes : missing) {
        write_back(bytes, std::nullopt);
        if (device != host_memory) {
            transfer(Command::Kind::upload, device, bytes);
        }
    }
}

/// Gives the host a copy of those of the bytes that it lacks.
void Residency::write_back(const Access& access, std::optional<DeviceId> only_from) {
    struct Part {
        DeviceId device;
        const Holding* holding;
        Access bytes;
    };
    nofail::vector<Part> parts;
    buffers_.at(access.buffer)
        .planned.read(access.begin, access.end,
                      [&](std::uint64_t begin, std::uint64_t end, const Planned& run) {
                          if (run.copies.empty() || run.on(host_memory) != nullptr) {
                              return;
                          }
                          const DeviceId device = run.copies.front().device;
                          if (only_from.value_or(device) != device) {
                              return;
                          }
                          // A run was written by one access, and so lies in one window.
                          const Access bytes{access.buffer, begin, end};
                          const Holding* holding = holding_for(device, bytes);
                          if (parts.empty() || parts.back().holding != holding ||
                              parts.back().bytes.end != begin) {
                              parts.push_back({device, holding, bytes});
                          }
                          parts.back().bytes.end = end;
                      });
    for (const Part& part : parts) {
        transfer(Command::Kind::download, part.device, part.bytes);
    }
}

void Residency::transfer(Command::Kind kind, DeviceId device, const Access& bytes) {
    const bool up = kind == Command::Kind::upload;
    const BatchId id = add_errand(kind, device, holding_for(device, bytes)->window, bytes);
    use(device, bytes, id);
    buffers_.at(bytes.buffer).planned.change(bytes.begin, bytes.end, [&](auto, auto, Planned& run) {
        follow(id, run.on(up ? host_memory : device)->from);
        run.copies.push_back({up ? device : host_memory, id});
        note(run.readers, id);
    });
    count(device, up ? bytes.size() : 0, up ? 0 : bytes.size());
    release_if_free(id);
}

void Residency::count(DeviceId device, std::uint64_t up, std::uint64_t down) {
    auto entry = std::ranges::find(traffic_, device, &Traffic::device);
    entry = entry == traffic_.end() ? traffic_.insert(entry, {device}) : entry;
    entry->up += up;
    entry->down += down;
}

} // namespace clsched::plan
