#pragma once

#include "device/driver/event_list.hpp"
#include "device/execution/launch.hpp"
#include "device/execution/resources.hpp"

#include <boost/container/flat_map.hpp>

#include <atomic>
#include <optional>

namespace clsched::device {

/// Enqueues one batch's kernels and library steps on an exec queue, and keeps their events. Nothing
/// here waits. Only for the device's worker, which must not destroy it while it `is_calling`.
class Launcher {
public:
    /// What one of its events stands for.
    struct Launched {
        /// Of its attempt, or the last of a fused launch's.
        std::size_t position = 0;
        /// Null for a command that a trace leaves out.
        const work::Step* step = nullptr;
        /// It is the marker before a library step.
        bool opens = false;
        /// Of attempts.
        std::size_t count = 1;
    };

    Launcher(Batch& batch, DeviceResources& resources)
        : batch_(batch), resources_(resources),
          events_("clEnqueueNDRangeKernel", resources.tracer.has_value()) {}

    /// Throws `Refused` if the device cannot run one of the batch's kernels.
    Abilities find_kernels();
    [[nodiscard]] const BuiltKernel& kernel_for(const work::Step& step) const;
    /// Of `quirks::miscounts_kernel_variants`: bit 0 if it has narrow launches, bit 1 if wide.
    [[nodiscard]] unsigned variants() const;

    /// Chooses a queue. The first command will wait for `after`, which may be null.
    void begin(const Layout& layout, const Lease& lease, cl_event after);
    /// True once all is enqueued, and false while a library step's function runs. Throws
    /// `DriverError`, or `Refused` if such a function has thrown. It flushes the queue unless
    /// `reads_follow` there at once.
    bool advance(bool reads_follow);
    /// The attempt in hand and those after it are not to be launched.
    void skip_the_rest();
    /// After an error: makes sure that no kernel is running but those that have events.
    void finish_unwatched();

    /// As `EventList::poll`.
    bool poll() { return events_.poll(); }
    /// All commands have completed. Throws `DeviceFault` if the device has left one out.
    void confirm();

    /// The attempt that is being launched, or else 0.
    [[nodiscard]] std::size_t position() const {
        return unlaunched_.empty() ? 0 : unlaunched_.back();
    }
    /// Where a fault fails all that follows it, the last attempt's events speak for the others.
    [[nodiscard]] bool skips_events() const {
        return resources_.faults_stick && !resources_.tracer;
    }
    /// The batch's time is that of all its kernels, and of no others.
    [[nodiscard]] bool is_representative() const { return skipped_ == 0 && !follows_application_; }
    [[nodiscard]] bool is_calling() const { return calling_; }
    [[nodiscard]] const EventList& events() const { return events_; }
    [[nodiscard]] const Launched& launched(std::size_t event) const { return launched_[event]; }
    [[nodiscard]] unsigned queue_number() const { return queue_number_; }

private:
    /// A library step's function, which has the exec queue to itself until it returns.
    struct Call {
        detail::Invocation invocation;
        std::exception_ptr thrown;
    };

    /// How many launches the exec queue should have run by the end of this batch's, and has.
    struct LaunchCounter {
        cl_uint due = 0;
        cl_uint counted = 0;
    };

    using Program = std::pair<work::ProgramId, std::shared_ptr<BuiltProgram>>;

    [[nodiscard]] bool has_latest_kernel(const work::Step& step) const;
    const BuiltKernel* keep_kernel(const work::Step& step);
    nofail::vector<bool> find_fusable();
    [[nodiscard]] const BuiltKernel* fused_kernel_for(const work::Step& step) const;
    bool launch_fused();
    void launch_kernel(const Attempt& attempt, const work::Step& step);
    bool start_call(const Attempt& attempt, const work::Step& step);
    void end_call();
    void follow_chains();
    void end_chains();
    void enqueue_device_copies(bool back);
    void enqueue_image_copies(const Attempt& attempt, const work::Step& step, bool loading);
    void enqueue_snapshots();
    void enqueue_change_searches(const Attempt& attempt);
    void enqueue_marker(const work::Step& step, bool opens);
    void watch(Owned<cl_event> event, const work::Step* step = nullptr, bool opens = false);
    [[nodiscard]] Places places() const { return {*layout_, *lease_, position()}; }
    [[nodiscard]] cl_mem memory_of(std::size_t slot) const { return places().memory_of(slot); }

    Batch& batch_;
    DeviceResources& resources_;
    /// A job that has ended may lose its programs while a library step holds its batch up.
    boost::container::flat_map<work::ProgramId, std::shared_ptr<BuiltProgram>, std::less<>,
                               nofail::Allocator<Program>>
        programs_;
    /// Most batches have only one kernel.
    std::pair<const work::Signature*, const BuiltKernel*> latest_kernel_;
    const Layout* layout_ = nullptr;
    const Lease* lease_ = nullptr;
    /// Null again once its commands have completed.
    Queues::Exec* exec_ = nullptr;
    unsigned queue_number_ = 0;

    /// The attempts that are left to launch, the next one last, and how far that one has got.
    nofail::vector<std::size_t> unlaunched_;
    std::size_t next_step_ = 0;
    std::size_t next_fusion_ = 0;
    std::size_t skipped_ = 0;
    /// What the next command must wait for.
    cl_event after_ = nullptr;
    std::optional<Call> call_;
    std::atomic<bool> calling_ = false;

    EventList events_;
    /// One for each event.
    nofail::vector<Launched> launched_;
    /// Some kernels were launched after the last that has an event.
    bool has_unwatched_ = false;
    bool has_begun_ = false;
    bool follows_application_ = false;
    std::optional<LaunchCounter> launch_counter_;
};

} // namespace clsched::device
