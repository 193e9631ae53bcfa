#include "plan/data/coherence.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

/// Appends a part, or lengthens the last region if the part continues it.
void append_part(Regions& regions, const Region& part) {
    if (regions.empty() || regions.back().end != part.begin) {
        regions.push_back(part);
    }
    regions.back().end = part.end;
}

} // namespace

const Coherence::Planned::Copy* Coherence::Planned::on(DeviceId device) const {
    const auto copy = std::ranges::find(copies, device, &Copy::device);
    return copy == copies.end() ? nullptr : &*copy;
}

void Coherence::add(const Region& buffer) {
    planned_.assign(buffer, {{{host_memory, {}}}, {}, {}});
    confirmed_.assign(buffer, {host_memory});
}

void Coherence::remove(DataId buffer) {
    planned_.prune(region::all_of(buffer));
    confirmed_.prune(region::all_of(buffer));
    losses_.overwrite(region::all_of(buffer));
}

void Coherence::reclaim(DeviceId device, const Region& region) {
    planned_.update(region, [&](const Region&, Planned& run) {
        const Planned::Copy* own = run.on(device);
        run.copies = {own != nullptr ? *own : Planned::Copy{device, {}}};
    });
    confirm_write(device, region);
}

LossPtr Coherence::loss_of(const Region& region) const {
    LossPtr loss;
    planned_.read(region, [&](const Region& part, const Planned& run) {
        if (!loss && run.copies.empty()) {
            loss = losses_.find(part);
        }
    });
    return loss;
}

Regions Coherence::missing_on(DeviceId device, const region::Rect& rect) const {
    Regions missing;
    for (const Region& region : rect) {
        planned_.read(region, [&](const Region& part, const Planned& run) {
            if (run.on(device) == nullptr) {
                append_part(missing, part);
            }
        });
    }
    return missing;
}

nofail::vector<Coherence::SoleCopy> Coherence::sole_copies(const Region& region) const {
    nofail::vector<SoleCopy> found;
    planned_.read(region, [&](const Region& part, const Planned& run) {
        if (run.copies.empty() || run.on(host_memory) != nullptr) {
            return;
        }
        const DeviceId device = run.copies.front().device;
        if (found.empty() || found.back().device != device ||
            found.back().region.end != part.begin) {
            found.push_back({device, part});
        }
        found.back().region.end = part.end;
    });
    return found;
}

Distance Coherence::distance(const Footprints& footprints, DeviceId device) const {
    Distance distance;
    for (const Footprint& footprint : footprints) {
        // The first plane stands for the others.
        const Region plane =
            Footprint{footprint.data, footprint.may_read, footprint.may_write, {}}.bounds();
        planned_.read(plane, [&](const Region& part, const Planned& run) {
            if (run.on(device) == nullptr) {
                const std::uint64_t bytes = (part & footprint.input()).size() * footprint.planes;
                distance.to_upload += device == host_memory ? 0 : bytes;
                distance.to_download += run.on(host_memory) == nullptr ? bytes : 0;
            }
            const CommandGraph::Node* writer = commands_.find(run.writer);
            if (writer != nullptr && writer->device != device && writer->due > distance.due) {
                distance.due = writer->due;
                distance.writer = run.writer;
                distance.writers_device = writer->device;
            }
        });
    }
    return distance;
}

bool Coherence::is_written_by(BatchId batch, const Region& region) const {
    bool any = false;
    planned_.read(region, [&](const Region&, const Planned& run) { any |= run.writer == batch; });
    return any && commands_.find(batch) != nullptr;
}

bool Coherence::is_at_hand(BatchId batch, DeviceId device, const Footprint& footprint) const {
    const auto is_free = [&](CommandId id) { return commands_.is_free_to_follow(batch, id); };
    bool at_hand = true;
    planned_.read(footprint.bounds(), [&](const Region& part, const Planned& run) {
        const Planned::Copy* copy = run.on(device);
        at_hand = at_hand &&
                  (!part.overlaps(footprint.inputs().hull()) ||
                   (copy != nullptr && is_free(copy->made_by))) &&
                  (!part.overlaps(footprint.outputs().hull()) ||
                   (is_free(run.writer) && std::ranges::all_of(run.readers, is_free)));
    });
    return at_hand;
}

void Coherence::plan_read(CommandId reader, DeviceId device, const Region& region) {
    std::size_t runs = 0;
    planned_.update(region, [&](const Region&, Planned& run) {
        CLSCHED_ASSERT(run.on(device) != nullptr);
        commands_.follow(reader, run.on(device)->made_by);
        commands_.remember(run.readers, reader);
        ++runs;
    });
    if (runs > 1) {
        compact(region);
    }
}

/// Runs differ mostly in commands that have ended. Were those kept, each reader of a Buffer would
/// pay for every view that has ever been written.
void Coherence::compact(const Region& region) {
    const auto forget_if_ended = [&](CommandId& id) {
        id = commands_.find(id) == nullptr ? CommandId{} : id;
    };
    planned_.update(region, [&](const Region&, Planned& run) {
        forget_if_ended(run.writer);
        commands_.forget_ended(run.readers);
        for (Planned::Copy& copy : run.copies) {
            forget_if_ended(copy.made_by);
        }
    });
    planned_.coalesce(region);
}

void Coherence::plan_write(CommandId writer, DeviceId device, const Region& region) {
    planned_.assign(region, {{{device, writer}}, writer, {}},
                    [&](const Region&, const Planned& run) {
                        commands_.follow(writer, run.writer);
                        for (const CommandId reader : run.readers) {
                            commands_.follow(writer, reader);
                        }
                    });
}

void Coherence::plan_copy(CommandId copier, DeviceId from, DeviceId to, const Region& region) {
    plan_read(copier, from, region);
    planned_.update(region, [&](const Region&, Planned& run) {
        CLSCHED_ASSERT(run.on(to) == nullptr);
        run.copies.insert(std::ranges::lower_bound(run.copies, to, {}, &Planned::Copy::device),
                          {to, copier});
    });
}

void Coherence::plan_discard(CommandId freer, DeviceId device, const Region& region) {
    planned_.update(region, [&](const Region&, Planned& run) {
        // What is out of date in the plan is needed again if its successor is never written.
        commands_.follow(freer, run.writer);
        if (const Planned::Copy* copy = run.on(device)) {
            run.copies.erase(run.copies.begin() + (copy - run.copies.data()));
        }
    });
}

void Coherence::restart_plan() {
    CLSCHED_ASSERT(commands_.empty());
    planned_ = {};
    confirmed_.read_all([&](const Region& region, const Holders& holders) {
        Planned planned;
        for (const DeviceId device : holders) {
            planned.copies.push_back({device, {}});
        }
        planned_.assign(region, std::move(planned));
    });
}

void Coherence::confirm_write(DeviceId device, const Region& region) {
    confirmed_.assign(region, {device});
    losses_.overwrite(region);
}

void Coherence::confirm_copy(DeviceId to, const Region& region) {
    confirmed_.update(region, [&](const Region& part, Holders& holders) {
        // The source may have been lost just after it was read.
        if (holders.empty()) {
            losses_.overwrite(part);
        }
        if (const auto place = std::ranges::lower_bound(holders, to);
            place == holders.end() || *place != to) {
            holders.insert(place, to);
        }
    });
    confirmed_.coalesce(region);
}

void Coherence::confirm_discard(DeviceId device, const Region& region, const LossPtr& loss) {
    confirmed_.update(region, [&](const Region& part, Holders& holders) {
        if (const auto holder = std::ranges::find(holders, device); holder != holders.end()) {
            holders.erase(holder);
            if (holders.empty() && loss) {
                losses_.add(part, loss);
            }
        }
    });
}

Regions Coherence::away_from_host(DataId buffer) const {
    Regions away;
    confirmed_.read(region::all_of(buffer), [&](const Region& part, const Holders& holders) {
        if (!holders.empty() && holders.back() != host_memory) {
            append_part(away, part);
        }
    });
    return away;
}

void Coherence::check_invariants() const {
    planned_.check_invariants();
    confirmed_.check_invariants();
    planned_.read_all([](const Region&, const Planned& run) {
        support::ensure(run.copies.size() <= 1 || run.on(host_memory) != nullptr,
                        "bytes without a host copy have at most one other");
    });
    confirmed_.read_all([&](const Region& region, const Holders& holders) {
        support::ensure(holders.empty() || !losses_.find(region), "bytes with a copy are not lost");
    });
}

} // namespace clsched::plan
