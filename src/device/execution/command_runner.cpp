#include "device/execution/command_runner.hpp"

#include "device/execution/triage.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::device {

using CommandKind = plan::Command::Kind;

CommandRunner::Active::Active(std::shared_ptr<Command> what, DeviceResources& resources)
    : command(std::move(what)),
      transfer(command->planned.kind == CommandKind::download ? Direction::down : Direction::up,
               resources) {}

void CommandRunner::add(std::shared_ptr<Command> command) {
    // A `free` needs no staging, and allocations may be waiting for its room.
    if (command->planned.kind == CommandKind::free) {
        active_.emplace_back(std::move(command), resources_);
    } else {
        waiting_.push_back(std::move(command));
    }
}

bool CommandRunner::poll() {
    bool progressed = false;
    for (Active& active : active_) {
        try {
            if (active.transfer.poll()) {
                active.transfer.events().synchronise();
                progressed = true;
            }
        } catch (const DriverError& error) {
            fail(active.command->planned, error);
        }
    }
    return progressed;
}

bool CommandRunner::advance(const std::function<Writer(plan::BatchId)>& standing_of) {
    bool progressed = false;
    for (auto active = active_.begin();;) {
        if (active == active_.end()) {
            if (waiting_.empty() || active_.size() >= tuning::most_active_commands) {
                return progressed;
            }
            active = active_.emplace(active, std::move(waiting_.front()), resources_);
            waiting_.pop_front();
        }
        Result result = Result::unfinished;
        try {
            const std::optional<plan::BatchId> writer = active->command->planned.writer;
            result = step(*active, writer ? standing_of(*writer) : Writer::ended);
        } catch (const DriverError& error) {
            result = on_refused_call(*active, error);
        }
        if (result == Result::unfinished) {
            ++active;
            continue;
        }
        const std::shared_ptr<Command> command = std::move(active->command);

        active = active_.erase(active);
        resources_.listener->command_ended(*command, result == Result::done);
        progressed = true;
    }
}

CommandRunner::Result CommandRunner::step(Active& active, Writer writer) {
    const plan::Command& planned = active.command->planned;
    if (planned.kind == CommandKind::free) {
        resources_.memory.free_resident(planned.allocation.id);
        return Result::done;
    }
    Transfer& transfer = active.transfer;
    if (planned.writer && active.command->epoch <= resources_.broken_epoch &&
        !transfer.has_begun_copies()) {
        return transfer.events().done() ? Result::refused : Result::unfinished;
    }
    if (writer == Writer::unfinished || (!active.buffer && !begin(active))) {
        return Result::unfinished;
    }
    Queues& queues = resources_.queues;
    if (planned.kind != CommandKind::download) {
        active.queue = queues.write();
    } else if (!transfer.is_sent()) {
        active.queue =
            writer == Writer::last_in_queue ? queues.first_exec().queue.get() : queues.read_back();
    }
    // Not before its writer is confirmed, since the host's copy may be needed for a retry.
    if (planned.kind == CommandKind::download && writer == Writer::ended) {
        transfer.copy_arrivals();
    }
    transfer.stage_some();
    transfer.send(active.queue, nullptr, Transfer::Wake::each);

    if (!transfer.is_done()) {
        return Result::unfinished;
    }
    if (planned.kind == CommandKind::allocate) {
        active.buffer->proven = true;
    } else if (resources_.tracer) {
        for (const auto& slice :
             transfer.timed_slices(*resources_.tracer, active.command->started)) {
            resources_.tracer->add(slice);
        }
    }
    return Result::done;
}

/// False while an allocation waits for batches to give up their memory.
bool CommandRunner::begin(Active& active) {
    Command& command = *active.command;
    const plan::Allocation& allocation = command.planned.allocation;
    const plan::Region& region = command.planned.region;
    if (command.planned.kind == CommandKind::allocate) {
        active.buffer =
            resources_.memory.allocate_resident(allocation.id, allocation.region.size());
        if (active.buffer) {
            // Drivers allocate at a buffer's first use, when a shortage would be much harder to
            // undo, so one byte is written now.
            active.transfer.add({.memory = active.buffer->memory.get(), .bytes = 1, .copies = {}});
        }
        return active.buffer != nullptr;
    }
    active.buffer = resources_.memory.resident(allocation.id);
    const region::Rect all = command.planned.rect();
    const std::uint64_t together = moves_as_a_rectangle(all) ? all.rows : 1;
    active.copies.reserve(all.rows / together);
    for (std::uint64_t row = 0; row < all.rows; row += together) {
        const std::uint64_t first = all.row(row).begin;
        const Copy& copy = active.copies.emplace_back(Copy{.gate = &command.gate,
                                                           .host = command.host.get() + first,
                                                           .bytes = region.size(),
                                                           .rows = together,
                                                           .pitch = all.pitch,
                                                           .step = region.size()});
        active.transfer.add({.memory = active.buffer->memory.get(),
                             .offset = first - allocation.region.begin,
                             .bytes = together * region.size(),
                             .copies = {&copy, 1},
                             .for_room = command.planned.for_room,
                             .rows = together,
                             .pitch = all.pitch});
    }
    return true;
}

CommandRunner::Result CommandRunner::on_refused_call(Active& active, const DriverError& error) {
    const plan::Command& planned = active.command->planned;
    if (planned.kind == CommandKind::allocate) {
        if (active.transfer.events().size() > 0 || !is_shortage(error, *resources_.context, true)) {
            fail(planned, error);
        }
        resources_.memory.free_resident(planned.allocation.id);
        resources_.memory.trim();
        return Result::refused;
    }
    // Giving up the context would lose every Buffer in it, so the block is offered again. The
    // driver may get its memory back from the blocks before it.
    resources_.queues.flush();
    if (const std::size_t sent = active.transfer.events().size(); sent != active.refused_block) {
        active.refused_block = sent;
        active.short_since = support::now();
    }
    if (error.code != CL_OUT_OF_HOST_MEMORY ||
        support::now() >= active.short_since + tuning::patience_with_shortages) {
        fail(planned, error);
    }
    return Result::unfinished;
}

void CommandRunner::fail(const plan::Command& planned, const DriverError& error) const {
    if (planned.kind != CommandKind::allocate) {
        throw DeviceFault(fault_in(planned.kind == CommandKind::download ? "download of a Buffer"
                                                                         : "upload of a Buffer",
                                   error));
    }
    Fault fault = fault_in("allocation of a Buffer", error);
    if (error.out_of_memory()) {
        fault.out_of_memory = resources_.memory.allocated();
        fault.command = planned;
    }
    throw DeviceFault(std::move(fault));
}

bool CommandRunner::has_arrivals() const {
    return std::ranges::any_of(active_, &Transfer::has_arrivals, &Active::transfer);
}

Activity CommandRunner::activity() const {
    Activity activity = Activity::ended;
    for (const Active& active : active_) {
        activity =
            std::min(activity, active.transfer.is_copying() ? Activity::running
                                                            : active.transfer.events().activity());
    }
    return activity;
}

void CommandRunner::clear() {
    active_.clear();
    waiting_.clear();
}

} // namespace clsched::device
