#pragma once

#include "device/driver/event_list.hpp"
#include "device/execution/resources.hpp"
#include "support/nofail.hpp"

#include <atomic>
#include <memory>

namespace clsched::device {

/// Runs one device's commands. A command comes only when all that it needs is done, so each goes at
/// its own pace, beside the flights. Nothing here waits. Only for the device's worker.
class Courier {
public:
    explicit Courier(DeviceResources& resources) : resources_(resources) {}

    void add(std::shared_ptr<Command> command) {
        trips_.emplace_back(std::move(command), resources_.tracer.has_value());
    }

    // Both throw `DeviceFault`, and say whether anything has moved on.
    bool poll();
    bool advance();
    /// Whether `advance` would trust data that has come from the device.
    [[nodiscard]] bool has_arrivals() const;

    [[nodiscard]] bool empty() const { return trips_.empty(); }
    /// For after a failure.
    [[nodiscard]] Activity activity() const;
    void clear() { trips_.clear(); }

private:
    struct Parcel {
        [[nodiscard]] std::byte* data() { return block ? block->data() : unpinned.data(); }
        void release() {
            block = nullptr;
            unpinned = nofail::vector<std::byte>();
        }

        std::shared_ptr<PinnedBlock> block;
        /// In place of `block`, when the host has no memory for one.
        nofail::vector<std::byte> unpinned;
        std::uint64_t at = 0;
        std::uint64_t bytes = 0;
        std::atomic<bool> copied = false;
    };

    struct Trip {
        Trip(std::shared_ptr<Command> what, bool traced);

        std::shared_ptr<Command> command;
        std::shared_ptr<DeviceBuffer> window;
        nofail::deque<Parcel> parcels;
        EventList commands;
        /// Counts of parcels.
        std::size_t copying = 0;
        std::size_t finished = 0;
        std::uint64_t packed_bytes = 0;
        /// Since when the driver has had no host memory to take its next command.
        plan::Seconds short_since = plan::never;
    };

    bool step(Trip& trip);
    bool allocate(Trip& trip);
    bool fetch(Trip& trip);
    bool write_back(Trip& trip);
    Parcel& add_parcel(Trip& trip, Staging& staging, std::uint64_t most);
    Parcel* pack(Trip& trip, Staging& staging);
    void send(Trip& trip, Parcel& parcel);
    void copy(Trip& trip, Parcel& parcel);
    void trace_commands(const Trip& trip, std::size_t first);
    [[noreturn]] void fail(const Trip& trip, const DriverError& error) const;

    DeviceResources& resources_;
    nofail::list<Trip> trips_;
    std::size_t parcels_out_ = 0;
    /// Shared with the copy threads, which count a copy off after its command may have ended.
    std::shared_ptr<std::atomic<std::size_t>> copies_running_ =
        nofail::make_shared<std::atomic<std::size_t>>(0);
};

} // namespace clsched::device
