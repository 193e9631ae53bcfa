#pragma once

#include "device/driver/event_list.hpp"
#include "device/execution/resources.hpp"
#include "device/memory/copying.hpp"
#include "support/nofail.hpp"

#include <boost/container/flat_map.hpp>

#include <atomic>
#include <memory>
#include <optional>

namespace clsched::device {

/// What the earlier flights of a device leave a later one free to do. Memory, staging and the
/// queues are all taken in order, so that no flight can wait for one behind it.
struct Turn {
    bool may_lease = true;
    bool may_stage = true;
    bool may_send = true;
    bool may_launch = true;
    /// No earlier flight has reads left to enqueue, which this one's would hold up.
    bool reads_are_clear = true;
    /// Earlier flights' commands have been seen to succeed. Until then this one's success proves
    /// nothing, since some drivers carry on after a failure, with whatever it left behind.
    bool uploads_succeeded = true;
    bool kernels_succeeded = true;
    /// No earlier flight with buffers can still fail. A later one may have overwritten its inputs.
    bool buffers_settled = true;
    /// An earlier flight is being dropped, and may have been uploading this one's replicas.
    bool must_drop = false;
    /// Of `quirks::miscounts_kernel_variants`: bit 0 for narrow launches running, bit 1 for wide.
    unsigned variants = 0;
    /// Set by any flight that moved on.
    bool progressed = false;
};

/// One batch on its way through a device: lease, upload, launch, download, deliver. Nothing here
/// waits; `advance` does what can be done now. Only for the device's worker.
class Flight {
public:
    Flight(std::shared_ptr<Batch> batch, DeviceResources& resources);

    /// Throws `DeviceFault`.
    void advance(Turn& turn);

    /// It holds nothing that a driver or another thread still uses.
    [[nodiscard]] bool over() const { return stage_ == Stage::over; }
    /// It has commands whose end must be watched for.
    [[nodiscard]] bool waits_for_device() const;
    /// `advance` may not find that out until earlier flights have moved on.
    [[nodiscard]] bool has_failed_kernel() const { return kernels_.has_failure(); }
    /// Throws `DeviceFault` for the first of its commands that has failed.
    void check_commands();
    [[nodiscard]] plan::Seconds expected() const { return batch_->expected; }

    // For after a failure, when it is advanced no more.

    [[nodiscard]] bool borrows() const { return borrows_; }
    [[nodiscard]] Activity activity() const;
    /// Of just the commands that can touch a job's own memory.
    [[nodiscard]] Activity exposure() const;
    /// Its commands can do no more harm: lets its chunks run again if their inputs are intact.
    void stand_down();
    /// It will be kept for ever, so nobody should wait for the memory that it holds.
    void write_off() const;

private:
    enum class Stage : std::uint8_t {
        waiting,
        uploading,
        /// It stays here only while a library step's function runs.
        launching,
        computing,
        delivering,
        /// It will be given back once its commands have ended.
        dropping,
        over,
    };

    /// A transfer under way.
    struct Move {
        explicit Move(const Transfer& what) : transfer(what) {}

        const Transfer& transfer;
        std::shared_ptr<PinnedBlock> block;
        std::byte* host = nullptr;
        std::atomic<bool> copied = false;
        plan::Seconds copy_started = 0;
    };

    /// A library step's function, which has the exec queue to itself until it returns.
    struct Call {
        detail::Invocation invocation;
        std::exception_ptr thrown;
    };

    /// How many launches its exec queue should have run by the end of its own, and has.
    struct LaunchCounter {
        cl_uint due = 0;
        cl_uint counted = 0;
    };

    struct Launched {
        /// Of its attempt.
        std::size_t position = 0;
        /// Null for a command that a trace leaves out.
        const work::Step* step = nullptr;
        /// It is the marker before a library step.
        bool opens = false;
    };

    /// With the attempt whose items it counts, if that wins.
    using Traced = std::pair<trace::Slice, const Attempt*>;

    void step(Turn& turn);
    void leave_turn(Turn& turn) const;
    void poll(Turn& turn);
    /// False if the host has no memory for staging.
    bool find_host_side(Move& move, Staging& staging);
    void start_copy(Move& move, Direction direction);
    void copy_ended(Move& move, Direction direction);

    // In flight_start.cpp.
    void admit();
    const BuiltKernel* keep_kernel(const work::Step& step);
    bool lay_out();
    void plan_moves();
    void secure_download_staging();
    void upload(Turn& turn);

    // In flight_launch.cpp.
    [[nodiscard]] unsigned variants() const;
    void begin_launch();
    void launch();
    void launch_kernel(const Attempt& attempt, const work::Step& step);
    bool start_call(const Attempt& attempt, const work::Step& step);
    bool end_call();
    void check_launch_counter();
    void enqueue_device_copies(bool back);
    void enqueue_marker(const work::Step& step, bool opens);
    void watch(Owned<cl_event> event, const work::Step* step = nullptr, bool opens = false);
    [[nodiscard]] const BuiltKernel& kernel_for(const work::Step& step) const;

    // In flight_end.cpp.
    [[nodiscard]] bool chains_reads() const;
    void download(Turn& turn);
    bool claim(plan::Hold hold);
    void send_reads();
    void stream_results();
    void deliver();
    void part_delivered();

    // In flight_trace.cpp. Only if there is a tracer.
    [[nodiscard]] trace::Slice slice_of(trace::Category category, const Transfer& transfer) const;
    void trace_transfers(const EventList& commands, const nofail::deque<Move>& moves,
                         trace::Category category, nofail::vector<Traced>& slices) const;
    void trace_kernels(nofail::vector<Traced>& slices) const;
    [[nodiscard]] nofail::vector<Traced> trace_commands() const;
    void record(nofail::vector<Traced>& slices) const;
    void trace_lease(bool granted);

    // In flight_trouble.cpp.
    void handle(const DriverError& error);
    void run_out_of_memory(const DriverError& error);
    void refuse(std::size_t position, Refusal refusal);
    bool cut_short(const Refusal* refusal);
    void finish_dropping();
    [[nodiscard]] std::optional<Refusal> refusal_for_launch(const DriverError& error) const;
    [[nodiscard]] bool is_shortage(const DriverError& error) const;
    [[nodiscard]] bool is_smallest() const;
    [[nodiscard]] std::uint64_t needed_bytes() const;
    /// Counts the shortage against the job, and is set once it should look for another device.
    [[nodiscard]] std::optional<Refusal> refusal_for_shortage(const DriverError& error) const;

    std::shared_ptr<Batch> batch_;
    DeviceResources& resources_;
    Stage stage_ = Stage::waiting;
    std::optional<Layout> layout_;
    Lease lease_;
    /// A job that has ended may lose its programs while a library step holds its flight up.
    boost::container::flat_map<
        work::ProgramId, std::shared_ptr<BuiltProgram>, std::less<>,
        nofail::Allocator<std::pair<work::ProgramId, std::shared_ptr<BuiltProgram>>>>
        programs_;

    nofail::deque<Move> uploads_;
    nofail::deque<Move> downloads_;
    /// What streamed results fall back on when the host has no more memory.
    std::shared_ptr<PinnedBlock> spare_staging_;
    std::size_t uploads_staged_ = 0;
    std::size_t uploads_released_ = 0;
    std::size_t downloads_copying_ = 0;
    std::size_t downloads_released_ = 0;

    EventList writes_{"clEnqueueWriteBuffer", resources_.tracer.has_value()};
    EventList kernels_{"clEnqueueNDRangeKernel", resources_.tracer.has_value()};
    EventList reads_{"clEnqueueReadBuffer", resources_.tracer.has_value()};
    /// One for each of `kernels_`.
    nofail::vector<Launched> launched_;
    DeviceResources::ExecQueue* exec_queue_ = nullptr;
    /// When it first found no memory, if it is traced.
    plan::Seconds short_since_ = 0;
    /// The attempts that are left to launch, the next one last, and how far that one has got.
    nofail::vector<std::size_t> unlaunched_;
    std::size_t next_step_ = 0;
    /// The upload that the next command must wait for.
    cl_event after_ = nullptr;
    std::optional<Call> call_;
    std::optional<LaunchCounter> launch_counter_;

    unsigned exec_queue_number_ = 0;
    /// Some were launched after the last that has an event.
    bool unwatched_kernels_ = false;
    /// It shares something with other batches that two exec queues may not use at once.
    bool ordered_ = false;
    /// The device computes on a job's own memory.
    bool borrows_ = false;
    /// The device downloads straight into a job's pinned memory.
    bool direct_ = false;
    /// The results are too large to hold until all have arrived, so they are copied as they come.
    bool streams_ = false;
    /// Either of the last two overwrites an input.
    bool overwrites_ = false;
    bool claimed_ = false;
    bool skipped_some_ = false;

    /// What it is doing, for the report if that fails.
    const char* doing_ = "allocation";
    std::size_t position_ = 0;
    /// The error in hand came from an event, not from a call.
    bool polling_ = false;
    std::optional<Refusal> refusal_;
    bool short_of_memory_ = false;

    /// Shared with the copy and library threads. The second starts with one share for the worker.
    std::atomic<std::size_t> copies_running_ = 0;
    std::atomic<std::size_t> parts_to_deliver_ = 1;
};

} // namespace clsched::device
