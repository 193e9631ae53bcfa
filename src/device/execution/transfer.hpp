#pragma once

#include "device/driver/event_list.hpp"
#include "device/execution/resources.hpp"

#include <atomic>
#include <functional>

namespace clsched::device {

/// Moves data one way between the host and a device, for a batch or for a Buffer's command. Data
/// passes through staging in blocks, so that host copies overlap the link. Up, a block is staged,
/// copied, sent and released; down, it is staged, sent, copied and released. Nothing here waits.
/// Only for the device's worker, which must not destroy it while it `is_copying`.
class Transfer {
public:
    /// A run of one device buffer's bytes, or equal rows of them, which staging holds end to end.
    struct Part {
        cl_mem memory = nullptr;
        std::uint64_t offset = 0;
        std::uint64_t bytes = 0;
        std::span<const Copy> copies;
        /// If set, the driver is given this memory in place of staging.
        std::byte* host = nullptr;
        /// `host` is the data's own home, so there is nothing to copy.
        bool direct = false;
        /// As in `plan::Command`, for traces.
        bool for_room = false;
        /// `bytes` is of all the rows together. They are `pitch` apart, also in a `direct` host.
        std::uint64_t rows = 1;
        std::uint64_t pitch = 0;
    };

    /// Which commands wake the worker when they end, if the device has callbacks.
    enum class Wake : std::uint8_t { none, last, each };

    Transfer(Direction direction, DeviceResources& resources);
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer();

    /// Further parts may follow once a block is staged.
    void add(const Part& part) { parts_.push_back(part); }
    /// The worker has nothing else to do, so it joins in the host copies of one block, and waits
    /// for them.
    void hurry() { hurries_ = true; }
    /// Nothing is to move after all. Only before anything is sent.
    void clear();

    /// Stages blocks while the device's transfers hold few enough. This never fails.
    void stage_some();
    /// For results that are held until all have arrived. Throws `std::bad_alloc`.
    void stage_all();
    /// Enqueues the blocks that are ready, the first of all behind `after`.
    void enqueue_ready(cl_command_queue queue, cl_event after, Wake wake);
    /// True if any were enqueued since the last call.
    bool flush(cl_command_queue queue, Wake wake);
    bool send(cl_command_queue queue, cl_event after, Wake wake) {
        enqueue_ready(queue, after, wake);
        return flush(queue, wake);
    }
    /// As `EventList::poll`.
    bool poll();
    /// Starts the copies of the blocks that have come down. `events().synchronise()` comes first.
    void copy_arrivals();
    /// No further copy will start. The thread that ends the last, perhaps this one, calls `done`.
    void when_copied(std::function<void()> done);

    [[nodiscard]] bool empty() const { return parts_.empty(); }
    [[nodiscard]] bool is_staged() const { return next_part_ == parts_.size(); }
    [[nodiscard]] bool is_sent() const { return is_staged() && events_.size() == blocks_.size(); }
    [[nodiscard]] bool is_one_block() const { return is_staged() && blocks_.size() == 1; }
    [[nodiscard]] bool has_arrivals() const {
        return direction_ == Direction::down && copying_ < events_.completed();
    }
    [[nodiscard]] bool is_copying() const { return parts_on_threads_ > 0; }
    [[nodiscard]] bool has_begun_copies() const { return copying_ > 0; }
    [[nodiscard]] bool is_done() const {
        return is_staged() && released_ == blocks_.size() && !is_copying();
    }
    [[nodiscard]] const EventList& events() const { return events_; }

    /// What a trace shows of its commands, which have completed.
    [[nodiscard]] nofail::vector<trace::Slice> timed_slices(Tracer& tracer,
                                                            plan::Seconds not_before) const;

private:
    struct Block {
        /// A copy, since `parts_` may grow while a thread reads this.
        Part part;
        work::Interval range;
        std::byte* host = nullptr;
        std::shared_ptr<PinnedBlock> pinned;
        /// In place of `pinned`, when the host has no memory for that.
        nofail::vector<std::byte> lean;
        /// Its share of `Staging::flowing_bytes`.
        std::uint64_t charge = 0;
        plan::Seconds copy_started = 0;
        /// Zero once it has been copied.
        std::atomic<std::uint64_t> parts_to_copy = 1;
    };

    void stage_next(bool flows);
    Owned<cl_event> enqueue_block(const Block& block, cl_command_queue queue, cl_event after) const;
    void start_copy(Block& block);
    bool part_copied(Block& block);
    void release_next();
    [[nodiscard]] trace::Slice slice_of(const Block& block, trace::Category category) const;

    const Direction direction_;
    DeviceResources& resources_;
    Staging& staging_;
    nofail::small_vector<Part, 2> parts_;
    nofail::deque<Block> blocks_;
    EventList events_;
    bool hurries_ = false;

    /// Where the next block starts.
    std::size_t next_part_ = 0;
    std::uint64_t next_byte_ = 0;
    /// Counts of blocks.
    std::size_t flushed_ = 0;
    std::size_t copying_ = 0;
    std::size_t released_ = 0;

    std::function<void()> when_copied_;
    /// The blocks being copied, and one more until `when_copied` is called.
    std::atomic<std::size_t> awaited_ = 1;
    std::atomic<std::uint64_t> parts_on_threads_ = 0;
};

} // namespace clsched::device
