#pragma once

#include "device/execution/transfer.hpp"

#include <memory>

namespace clsched::device {

/// How far the batch has got that a download was sent behind.
enum class Writer : std::uint8_t {
    unfinished,
    /// Its kernels are enqueued, and no others after them.
    last_in_queue,
    /// It is confirmed, unless the device's `broken_epoch` has reached it.
    ended,
};

/// Runs one device's commands for Buffers. A command comes only when all that it needs is done, bar
/// a download's `writer`, so each goes at its own pace, beside the batches. Nothing here waits.
/// Only for the device's worker.
///
/// A command moves some bytes of an allocation while kernels use others, which the current standard
/// allows.
class CommandRunner {
public:
    explicit CommandRunner(DeviceResources& resources) : resources_(resources) {}

    void add(std::shared_ptr<Command> command);

    // Both throw `DeviceFault`, and say whether anything has moved on.
    bool poll();
    bool advance(const std::function<Writer(plan::BatchId)>& standing_of);
    /// Whether `advance` would trust data that has come from the device.
    [[nodiscard]] bool has_arrivals() const;

    [[nodiscard]] bool empty() const { return active_.empty() && waiting_.empty(); }
    /// For after a failure.
    [[nodiscard]] Activity activity() const;
    void clear();

private:
    struct Active {
        Active(std::shared_ptr<Command> what, DeviceResources& resources);

        std::shared_ptr<Command> command;
        /// Null until the command has begun.
        std::shared_ptr<DeviceBuffer> buffer;
        nofail::small_vector<Copy, 1> copies;
        Transfer transfer;
        /// Where its blocks go. A flush that was refused is repeated there.
        cl_command_queue queue = nullptr;
        /// The last block that the driver had no host memory to take, and since when.
        std::size_t refused_block = SIZE_MAX;
        plan::Seconds short_since = plan::never;
    };

    enum class Result : std::uint8_t { unfinished, done, refused };

    Result step(Active& active, Writer writer);
    bool begin(Active& active);
    Result on_refused_call(Active& active, const DriverError& error);
    [[noreturn]] void fail(const plan::Command& planned, const DriverError& error) const;

    DeviceResources& resources_;
    nofail::list<Active> active_;
    nofail::deque<std::shared_ptr<Command>> waiting_;
};

} // namespace clsched::device
