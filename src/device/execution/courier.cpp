#include "device/execution/courier.hpp"

#include "device/memory/copying.hpp"
#include "support/clock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace clsched::device {
namespace {

using ErrandKind = plan::Command::Kind;

/// Enough to keep the copy threads and the link busy. A command with none may always have one, so
/// that a halo does not wait for staging behind a whole array.
constexpr std::size_t most_parcels = 12;
/// A parcel that comes from the reserve. All that may be out at once fit it.
constexpr std::uint64_t lean_parcel = 64 * kib;
/// A transfer that a driver refuses for want of host memory is offered again for this long, since
/// giving up the context would lose every buffer in it.
constexpr plan::Seconds patience_with_the_host = 2;

} // namespace

Courier::Trip::Trip(std::shared_ptr<Command> what, bool traced)
    : command(std::move(what)),
      commands(command->planned.kind == ErrandKind::download ? "clEnqueueReadBuffer"
                                                             : "clEnqueueWriteBuffer",
               traced) {}

bool Courier::poll() {
    bool progressed = false;
    for (Trip& trip : trips_) {
        try {
            const std::size_t before = trip.commands.completed();
            if (trip.commands.poll()) {
                trip.commands.synchronise();
                trace_commands(trip, before);
                progressed = true;
            }
        } catch (const DriverError& error) {
            fail(trip, error);
        }
    }
    return progressed;
}

bool Courier::advance() {
    bool progressed = false;
    for (auto trip = trips_.begin(); trip != trips_.end();) {
        bool done = false;
        bool refused = false;
        try {
            done = step(*trip);
        } catch (const DriverError& error) {
            trip->short_since = std::min(trip->short_since, support::now());
            if (error.code == CL_OUT_OF_HOST_MEMORY &&
                trip->command->planned.kind != ErrandKind::allocate &&
                support::now() < trip->short_since + patience_with_the_host) {
                ++trip;
                continue;
            }
            const bool shortage =
                error.out_of_memory() ||
                (quirks::may_mean_no_memory(error.code) && resources_.context->still_works());
            if (trip->command->planned.kind != ErrandKind::allocate || !shortage ||
                trip->commands.size() > 0) {
                fail(*trip, error);
            }
            parcels_out_ -= trip->parcels.size();
            resources_.memory.close_window(trip->command->planned.allocation.id);
            resources_.memory.trim();
            refused = true;
        }
        if (done || refused) {
            const std::shared_ptr<Command> command = std::move(trip->command);
            trip = trips_.erase(trip);
            resources_.listener->command_ended(*command, done);
            progressed = true;
        } else {
            ++trip;
        }
    }
    return progressed;
}

void Courier::trace_commands(const Trip& trip, std::size_t first) {
    const plan::Command& order = trip.command->planned;
    const bool down = order.kind == ErrandKind::download;
    for (std::size_t i = first;
         resources_.tracer && order.kind != ErrandKind::allocate && i < trip.commands.completed();
         ++i) {
        if (const auto times =
                resources_.tracer->times_of(trip.commands, i, trip.command->started)) {
            resources_.tracer->add(
                {.category = down ? trace::Category::download : trace::Category::upload,
                 .name = down ? "Buffer to host" : "Buffer to device",
                 .start = times->start,
                 .end = times->end,
                 .queue = down ? 1U : 0U,
                 .bytes = trip.parcels[i].bytes,
                 .for_room = order.for_room});
        }
    }
}

void Courier::fail(const Trip& trip, const DriverError& error) const {
    const ErrandKind kind = trip.command->planned.kind;
    const char* stage = kind == ErrandKind::download ? "download" : "upload";
    Fault failure;
    failure.reason = nofail::text([&] {
        return fmt::format("the {} of a Buffer failed: {}",
                           kind == ErrandKind::allocate ? "allocation" : stage, error.what());
    });
    if (kind == ErrandKind::allocate && error.out_of_memory()) {
        failure.out_of_memory = resources_.memory.allocated();
        failure.command = trip.command->planned;
    }
    throw DeviceFault(std::move(failure));
}

/// Whether it is done.
bool Courier::step(Trip& trip) {
    const plan::Command& order = trip.command->planned;
    switch (order.kind) {
    case ErrandKind::allocate: return allocate(trip);
    case ErrandKind::free: resources_.memory.close_window(order.allocation.id); return true;
    case ErrandKind::upload:
    case ErrandKind::download: break;
    }
    if (!trip.window) {
        trip.window = resources_.memory.window(order.allocation.id);
    }
    return order.kind == ErrandKind::upload ? fetch(trip) : write_back(trip);
}

bool Courier::allocate(Trip& trip) {
    if (!trip.window) {
        const plan::Allocation& window = trip.command->planned.allocation;
        trip.window = resources_.memory.open_window(window.id, window.region.size());
        if (!trip.window) {
            return false;
        }
        // Drivers allocate at a buffer's first use, when a shortage would be much harder to undo.
        send(trip, add_parcel(trip, resources_.upload_staging, 1));
        return false;
    }
    trip.window->proven = trip.commands.done();
    parcels_out_ -= trip.commands.done() ? 1U : 0U;
    return trip.commands.done();
}

Courier::Parcel& Courier::add_parcel(Trip& trip, Staging& staging, std::uint64_t most) {
    Parcel& parcel = trip.parcels.emplace_back();
    ++parcels_out_;
    parcel.at = trip.packed_bytes;
    parcel.block = staging.acquire(most);
    parcel.bytes = parcel.block ? most : std::min(most, lean_parcel);
    parcel.unpinned.resize(parcel.block ? 0 : parcel.bytes);
    trip.packed_bytes += parcel.bytes;
    return parcel;
}

/// Null if there is no more to pack, or no room.
Courier::Parcel* Courier::pack(Trip& trip, Staging& staging) {
    const std::uint64_t left = trip.command->planned.region.size() - trip.packed_bytes;
    if (left == 0 || (parcels_out_ >= most_parcels && trip.finished < trip.parcels.size()) ||
        parcels_out_ >= 2 * most_parcels) {
        return nullptr;
    }
    return &add_parcel(trip, staging, std::min(left, largest_piece));
}

void Courier::send(Trip& trip, Parcel& parcel) {
    const plan::Command& order = trip.command->planned;
    const std::uint64_t offset = order.region.begin - order.allocation.region.begin + parcel.at;
    const bool down = order.kind == ErrandKind::download;
    // Not the read queue, where a batch's results may be waiting for a kernel.
    cl_command_queue queue = down ? resources_.return_queue() : resources_.write_queue.get();
    cl_mem memory = trip.window->memory.get();
    trip.commands.add(down ? enqueue(CLSCHED_CALL(clEnqueueReadBuffer), nullptr, queue, memory,
                                     cl_bool{CL_FALSE}, offset, parcel.bytes, parcel.data())
                           : enqueue(CLSCHED_CALL(clEnqueueWriteBuffer), nullptr, queue, memory,
                                     cl_bool{CL_FALSE}, offset, parcel.bytes, parcel.data()));
    check(clFlush(queue), "clFlush");
    trip.short_since = plan::never;
    if (resources_.settings.callbacks) {
        resources_.waker->wake_after(trip.commands.last());
    }
}

void Courier::copy(Trip& trip, Parcel& parcel) {
    Command& command = *trip.command;
    std::byte* host = command.host.get() + command.planned.region.begin + parcel.at;
    std::byte* staging = parcel.data();
    const bool down = command.planned.kind == ErrandKind::download;
    const auto copy_part = [=, &command](std::uint64_t from, std::uint64_t bytes) {
        command.gate.pass([&] {
            std::memcpy((down ? host : staging) + from, (down ? staging : host) + from, bytes);
        });
    };
    const auto copied = [this, &parcel, for_room = command.planned.for_room,
                         start = resources_.tracer ? support::now() : 0] {
        if (start > 0) {
            resources_.tracer->add({.category = trace::Category::copy,
                                    .name = "copy of a Buffer",
                                    .start = start,
                                    .end = support::now(),
                                    .bytes = parcel.bytes,
                                    .for_room = for_room});
        }
        parcel.copied = true;
    };
    if (is_quick(parcel.bytes)) {
        copy_part(0, parcel.bytes);
        copied();
        return;
    }
    ++*copies_running_;
    spread(parcel.bytes, *resources_.settings.copiers, copy_part,
           [copied, running = copies_running_, waker = resources_.waker] {
               // The worker may destroy the courier from here on.
               copied();
               --*running;
               waker->wake();
           });
}

bool Courier::fetch(Trip& trip) {
    for (; trip.finished < trip.commands.completed(); ++trip.finished, --parcels_out_) {
        trip.parcels[trip.finished].release();
    }
    while (Parcel* parcel = pack(trip, resources_.upload_staging)) {
        copy(trip, *parcel);
    }
    while (trip.commands.size() < trip.parcels.size() &&
           trip.parcels[trip.commands.size()].copied) {
        send(trip, trip.parcels[trip.commands.size()]);
    }
    return trip.packed_bytes == trip.command->planned.region.size() &&
           trip.finished == trip.parcels.size();
}

bool Courier::write_back(Trip& trip) {
    while (trip.copying < trip.commands.completed()) {
        copy(trip, trip.parcels[trip.copying++]);
    }
    for (; trip.finished < trip.copying && trip.parcels[trip.finished].copied;
         ++trip.finished, --parcels_out_) {
        trip.parcels[trip.finished].release();
    }
    while (trip.commands.size() < trip.parcels.size() ||
           pack(trip, resources_.download_staging) != nullptr) {
        send(trip, trip.parcels[trip.commands.size()]);
    }
    return trip.packed_bytes == trip.command->planned.region.size() &&
           trip.finished == trip.parcels.size();
}

bool Courier::has_arrivals() const {
    return std::ranges::any_of(trips_, [](const Trip& trip) {
        return trip.command->planned.kind == ErrandKind::download &&
               trip.copying < trip.commands.completed();
    });
}

Activity Courier::activity() const {
    Activity activity = *copies_running_ > 0 ? Activity::running : Activity::ended;
    for (const Trip& trip : trips_) {
        activity = std::min(activity, trip.commands.activity());
    }
    return activity;
}

} // namespace clsched::device
