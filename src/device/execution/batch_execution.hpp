#pragma once

#include "device/execution/launcher.hpp"
#include "device/execution/transfer.hpp"

#include <memory>
#include <optional>

namespace clsched::device {

/// What a device's earlier batches leave a later one free to do. Memory, staging and the queues are
/// all taken in order, so that no batch can wait for one behind it.
struct Predecessors {
    bool have_leased = true;
    bool have_staged = true;
    bool have_sent = true;
    bool have_launched = true;
    /// None has reads left to enqueue, which this batch's would hold up.
    bool have_sent_reads = true;
    /// Their commands have been seen to succeed. Until then this batch's success proves nothing,
    /// since some drivers carry on after a failure, with whatever it left behind.
    bool uploads_succeeded = true;
    bool kernels_succeeded = true;
    /// None with Buffers can still fail. A later one may have overwritten its inputs.
    bool buffers_confirmed = true;
    /// One is being dropped, and may have been uploading this batch's replicas.
    bool are_dropping = false;
    /// The `Launcher::variants` of those that are running.
    unsigned variants = 0;
};

/// One batch on its way through a device: lease, upload, launch, download, deliver. Nothing here
/// waits; `advance` does what can be done now. Only for the device's worker.
class BatchExecution {
public:
    BatchExecution(std::shared_ptr<Batch> batch, DeviceResources& resources)
        : batch_(std::move(batch)), resources_(resources) {}

    /// Joins `before` afterwards. True if the batch has moved on. Throws `DeviceFault`.
    bool advance(Predecessors& before);

    /// It holds nothing that a driver or another thread still uses.
    [[nodiscard]] bool is_over() const { return stage_ == Stage::over; }
    /// It has commands whose end must be watched for.
    [[nodiscard]] bool waits_for_device() const;
    /// `advance` may not find that out until earlier batches have moved on.
    [[nodiscard]] bool has_failed_kernel() const { return launcher_.events().has_failure(); }
    /// Throws `DeviceFault` for the first of its commands that has failed.
    void check_commands() { poll({}); }
    [[nodiscard]] plan::Seconds expected() const { return batch_->expected; }
    [[nodiscard]] plan::Seconds assigned_at() const { return batch_->assigned_at; }
    [[nodiscard]] plan::BatchId id() const { return batch_->id; }
    [[nodiscard]] bool is_launched() const { return stage_ == Stage::computing; }
    [[nodiscard]] bool is_shared() const { return batch_->attempts.size() > 1; }
    [[nodiscard]] bool is_confirmed() const { return stage_ == Stage::delivering; }

    // For after a failure, when it is advanced no more.

    [[nodiscard]] bool borrows() const { return route().borrowed; }
    [[nodiscard]] Activity activity() const;
    /// The activity of just the commands that can touch a job's own memory.
    [[nodiscard]] Activity exposure() const;
    /// Its commands can do no more harm, so its chunks may run again if their inputs are intact.
    void allow_retry();
    /// It will be kept for ever, so nobody should wait for the memory that it holds.
    void write_off() const;

private:
    enum class Stage : std::uint8_t {
        /// It waits for device memory.
        waiting,
        uploading,
        /// It stays here only while a library step's function runs.
        launching,
        computing,
        /// It has been claimed for the last time, and only host copies are left.
        delivering,
        /// It will be given back once its commands have ended.
        dropping,
        over,
    };

    /// Why a batch is being dropped, if it has a reason of its own.
    struct Dropping {
        std::size_t position = 0;
        std::optional<Refusal> refusal;
        bool short_of_memory = false;
    };

    bool step(const Predecessors& before);
    void join(Predecessors& before) const;
    bool poll(const Predecessors& before);

    void admit();
    void lay_out();
    [[nodiscard]] Transfer::Part part_for(const Extent& extent) const;
    void plan_transfers();
    void upload(const Predecessors& before);
    void launch();
    void download(const Predecessors& before);
    void ask_for_counted_results();
    bool claim(plan::Hold hold);
    void deliver();

    void on_refused_call(const DriverError& error);
    [[noreturn]] void fail(Fault fault, const DriverError& error, bool shortage) const;
    void refuse(std::size_t position, Refusal refusal);
    bool cut_short(const Refusal* refusal);
    void finish_dropping();

    [[nodiscard]] ResultRoute route() const { return layout_ ? layout_->results : ResultRoute{}; }
    [[nodiscard]] std::uint64_t needed_bytes() const {
        return layout_ ? layout_->transient_bytes() : 1;
    }
    [[nodiscard]] bool chains_reads() const;
    [[nodiscard]] bool takes_one_queue() const;
    [[nodiscard]] bool commands_done() const;
    [[nodiscard]] bool is_on_other_threads() const;

    std::shared_ptr<Batch> batch_;
    DeviceResources& resources_;
    Stage stage_ = Stage::waiting;
    std::optional<Layout> layout_;
    Lease lease_;
    Transfer upload_{Direction::up, resources_};
    Launcher launcher_{*batch_, resources_};
    Transfer download_{Direction::down, resources_};
    /// Some attempt has won its chunk.
    bool claimed_ = false;
    /// So far its download has only the counts of its `CountedResult`s.
    bool awaits_counts_ = false;
    Dropping dropping_;
    /// When it first found no memory, if it is traced.
    plan::Seconds short_since_ = 0;
};

} // namespace clsched::device
