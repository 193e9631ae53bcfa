#include "device/execution/batch_execution.hpp"

#include "device/execution/batch_trace.hpp"
#include "device/execution/slices.hpp"
#include "device/execution/triage.hpp"
#include "support/clock.hpp"
#include "support/prefetch.hpp"

#include <algorithm>
#include <new>

// NOLINTBEGIN(bugprone-unchecked-optional-access): a batch has its layout from `admit` on.

namespace clsched::device {

bool BatchExecution::advance(Predecessors& before) {
    const Stage stage = stage_;
    bool progressed = false;
    try {
        progressed = step(before);
    } catch (const Refused& refused) {
        refuse(refused.position, std::move(*refused.refusal));
    } catch (const Crowded&) {
        resources_.listener->ran_out(resources_.memory.limit());
        stage_ = Stage::dropping;
    } catch (const DriverError& error) {
        on_refused_call(error);
    } catch (const std::bad_alloc&) {
        on_refused_call(DriverError("the host's allocator", CL_OUT_OF_HOST_MEMORY));
    }
    if (stage_ == Stage::dropping) {
        resources_.broken_epoch = std::max(resources_.broken_epoch, batch_->epoch);
        before.are_dropping |= !lease_.empty();
        finish_dropping();
    }
    if (stage_ == Stage::delivering && !is_on_other_threads()) {
        stage_ = Stage::over;
    }
    join(before);
    return progressed || stage_ != stage;
}

/// True if a command has completed.
bool BatchExecution::step(const Predecessors& before) {
    const bool orphaned = batch_->epoch != 0 && batch_->epoch <= resources_.broken_epoch;
    if (((before.are_dropping || orphaned) && stage_ == Stage::uploading) ||
        (orphaned && stage_ == Stage::waiting)) {
        stage_ = Stage::dropping;
    }
    if (stage_ == Stage::waiting && before.have_leased && !before.are_dropping) {
        admit();
    }
    const bool progressed =
        (stage_ == Stage::uploading || stage_ == Stage::computing) && poll(before);
    if (stage_ == Stage::uploading) {
        upload(before);
    }
    if (stage_ == Stage::launching) {
        launch();
    }
    if (stage_ == Stage::computing) {
        download(before);
    }
    return progressed;
}

void BatchExecution::join(Predecessors& before) const {
    before.have_leased &= stage_ != Stage::waiting;
    before.have_staged &= stage_ != Stage::uploading || upload_.is_staged();
    before.have_sent &= stage_ != Stage::waiting && stage_ != Stage::uploading;
    before.have_launched &= stage_ != Stage::launching;
    before.have_sent_reads &=
        stage_ != Stage::computing || (download_.is_sent() && !awaits_counts_);
    before.buffers_confirmed &=
        batch_->epoch == 0 || stage_ == Stage::delivering || stage_ == Stage::over;
    before.uploads_succeeded &= upload_.events().done();
    before.kernels_succeeded &= launcher_.events().done();
    if (stage_ == Stage::computing && !launcher_.events().done()) {
        before.variants |= launcher_.variants();
    }
}

/// Asks in the order of the pipeline, so that a failure is blamed on the stage where it began.
bool BatchExecution::poll(const Predecessors& before) {
    if (!before.uploads_succeeded) {
        return false;
    }
    const EventList& kernels = launcher_.events();
    trace::Category asking = trace::Category::upload;
    try {
        bool progressed = upload_.poll();
        if (!upload_.events().done()) {
            return progressed;
        }
        asking = trace::Category::kernel;
        if (before.kernels_succeeded || !resources_.queues.has_one_exec()) {
            progressed |= launcher_.poll();
        }
        if (kernels.done()) {
            launcher_.confirm();
            asking = trace::Category::download;
            progressed |= download_.poll();
        }
        return progressed;
    } catch (const DriverError& error) {
        // After a failed command the context is not sound, whatever the cause.
        Fault fault = fault_in(trace::name_of(asking), error);
        fault.in_kernel = asking == trace::Category::kernel;
        // All kernels have completed if it is the wait for their launch counter that has failed.
        fault.attempt = {batch_->id, fault.in_kernel && !kernels.done()
                                         ? launcher_.launched(kernels.completed()).position
                                         : 0};
        fault.or_earlier =
            fault.attempt->position > 0 &&
            (launcher_.skips_events() || launcher_.launched(kernels.completed()).count > 1);
        fail(std::move(fault), error, error.out_of_memory());
    }
}

void BatchExecution::admit() {
    for (const Attempt& attempt : batch_->attempts) {
        support::prefetch(*attempt.active);
    }
    const bool stale = std::ranges::all_of(batch_->attempts, &Attempt::stale);
    if (!stale && !layout_) {
        lay_out();
    }
    // Borrowed memory is claimed before the driver sees it, so that the job cannot end meanwhile.
    if (stale || (borrows() && !claimed_ && !claim(plan::Hold::fragile))) {
        resources_.listener->delivered(*batch_, false);
        stage_ = Stage::over;
        return;
    }
    std::optional<Lease> lease = resources_.memory.lease(layout_->slots, batch_->budget);
    if (!lease) {
        short_since_ = short_since_ == 0 && resources_.tracer ? support::now() : short_since_;
        return;
    }
    lease_ = std::move(*lease);
    plan_transfers();
    stage_ = Stage::uploading;
    if (short_since_ > 0) {
        trace::Slice slice = slice_for(trace::Category::memory, batch_->attempts.front(), nullptr);
        slice.start = short_since_;
        slice.end = support::now();
        slice.bytes = needed_bytes();
        resources_.tracer->add(slice);
    }
}

/// Throws `Refused` or `Crowded` if the batch cannot run here as it is.
void BatchExecution::lay_out() {
    const Abilities kernels = launcher_.find_kernels();
    layout_.emplace(*batch_, resources_.context->properties(), kernels);
    if (const std::optional<std::string> why = resources_.memory.too_large(layout_->slots)) {
        if (is_smallest(*batch_) || (kernels.rebase.size() == 1 && !kernels.rebase.front())) {
            throw Refused(0, {errc::out_of_memory, *why});
        }
        throw Crowded();
    }
}

Transfer::Part BatchExecution::part_for(const Extent& extent) const {
    const DeviceBuffer& buffer = *lease_[extent.slot];
    const std::span<const Copy> copies = layout_->copies_of(extent);
    std::byte* const backing = buffer.backing ? buffer.backing.get() + extent.offset : nullptr;
    return {.memory = buffer.memory.get(),
            .offset = extent.offset,
            .bytes = extent.bytes,
            .copies = copies,
            .host = extent.direct ? copies.front().host : backing,
            .direct = extent.direct,
            .rows = extent.rows,
            .pitch = extent.pitch};
}

void BatchExecution::plan_transfers() {
    if (batch_->is_lone) {
        upload_.hurry();
        download_.hurry();
    }
    for (CountedResult& result : layout_->counted) {
        // The array and what it held before may have been dropped singly.
        result.needs_snapshot =
            result.needs_snapshot &&
            (!lease_[layout_->locations_of(result.attempt)[result.array].slot]->filled ||
             !lease_[result.before]->filled);
    }
    for (const Extent& extent : layout_->uploads) {
        if (layout_->slots[extent.slot].kind != Slot::Kind::replica ||
            !lease_[extent.slot]->filled) {
            upload_.add(part_for(extent));
            for (const Copy& copy : layout_->copies_of(extent)) {
                if (copy.attempt != nullptr) {
                    copy.attempt->bytes_up += copy.rows * copy.bytes;
                }
            }
        }
    }
    for (const std::shared_ptr<DeviceBuffer>& buffer : lease_) {
        buffer->filled = true;
    }
    awaits_counts_ = !layout_->counted.empty();
    for (const Extent& extent : awaits_counts_ ? layout_->count_downloads : layout_->downloads) {
        download_.add(part_for(extent));
    }
    // A batch that cannot be given back once it has run takes its staging while it still can.
    if (!route().flowing && (batch_->epoch != 0 || route().direct || route().borrowed)) {
        download_.stage_all();
    }
}

void BatchExecution::upload(const Predecessors& before) {
    if (before.have_staged) {
        upload_.stage_some();
    }
    if (!before.have_sent) {
        return;
    }
    Queues& queues = resources_.queues;
    // Later blocks may be waiting for these ones' staging.
    const auto wake = upload_.is_one_block() ? Transfer::Wake::none : Transfer::Wake::last;
    const bool one_queue = takes_one_queue();
    if (one_queue) {
        cl_command_queue queue = queues.first_exec().queue.get();
        upload_.enqueue_ready(queue, nullptr, wake);
        if (!upload_.is_sent()) {
            upload_.flush(queue, wake);
        }
    } else if (upload_.send(queues.write(), nullptr, wake)) {
        queues.set_last_upload(upload_.events().last());
    }
    constexpr unsigned both_variants = 3;
    if (before.have_launched && upload_.is_sent() &&
        (before.variants == 0 || (before.variants | launcher_.variants()) != both_variants)) {
        const bool uses_replicas =
            std::ranges::count(layout_->slots, Slot::Kind::replica, &Slot::kind) > 0;
        cl_event after = uses_replicas ? queues.last_upload() : upload_.events().last();
        launcher_.begin(*layout_, lease_, one_queue ? nullptr : after);
        stage_ = Stage::launching;
    }
}

void BatchExecution::launch() {
    if (!launcher_.advance(takes_one_queue() && chains_reads())) {
        return;
    }
    stage_ = Stage::computing;
    cl_event last = launcher_.events().last();
    if (last == nullptr) {
        download_.clear();
        awaits_counts_ = false;
        resources_.queues.flush();
        last = upload_.events().last();
    }
    if (resources_.settings.callbacks && !chains_reads() && last != nullptr) {
        resources_.waker->wake_after(last);
    }
}

/// Whether its reads can be queued behind its kernels, unseen. Reads that touch the job's memory
/// cannot, since a failed kernel's download still delivers. Nor can they with several exec
/// queues, where a short kernel's results would wait in line for a long kernel.
bool BatchExecution::chains_reads() const {
    return !route().direct && !route().flowing && !download_.empty() && layout_->counted.empty() &&
           resources_.queues.has_one_exec();
}

/// With nothing to overlap, events between queues and a flush of each would only cost time.
bool BatchExecution::takes_one_queue() const {
    return batch_->is_lone && resources_.queues.has_one_exec();
}

void BatchExecution::download(const Predecessors& before) {
    const ResultRoute results = route();
    const bool computed = upload_.events().done() && launcher_.events().done() &&
                          (batch_->epoch == 0 || before.buffers_confirmed);
    if (!computed && !(chains_reads() && before.have_sent_reads)) {
        return;
    }
    if ((results.direct || results.flowing) && !claimed_ && !download_.empty() &&
        !claim(results.direct || results.overwrites_input ? plan::Hold::fragile
                                                          : plan::Hold::retryable)) {
        download_.clear();
    }
    if (results.flowing) {
        if (download_.has_arrivals()) {
            download_.events().synchronise();
        }
        download_.copy_arrivals();
        download_.stage_some();
    } else {
        download_.stage_all();
    }
    // Another queue may not read a borrowed buffer while the next chunk's kernel is writing to it.
    Queues& queues = resources_.queues;
    const bool follows_in_queue = results.borrowed || (takes_one_queue() && chains_reads());
    download_.send(follows_in_queue ? queues.first_exec().queue.get() : queues.read(),
                   follows_in_queue ? nullptr : launcher_.events().last(),
                   results.flowing ? Transfer::Wake::each : Transfer::Wake::last);
    if (computed && download_.is_sent() && download_.events().done()) {
        awaits_counts_ ? ask_for_counted_results() : deliver();
    }
}

void BatchExecution::ask_for_counted_results() {
    download_.events().synchronise();
    download_.copy_arrivals();
    layout_->size_counted_results(*batch_);
    for (const Extent& extent : layout_->downloads) {
        download_.add(part_for(extent));
    }
    awaits_counts_ = false;
    // They are sent in the next turn, which nothing else would bring about.
    resources_.waker->wake();
}

bool BatchExecution::claim(plan::Hold hold) {
    resources_.listener->claim(*batch_, hold);
    claimed_ = std::ranges::any_of(batch_->attempts, &Attempt::won);
    return claimed_;
}

void BatchExecution::deliver() {
    (download_.empty() ? launcher_.events() : download_.events()).synchronise();
    for (const std::shared_ptr<DeviceBuffer>& buffer : lease_) {
        buffer->proven = true;
    }
    std::optional<BatchTrace> traced;
    if (resources_.tracer) {
        traced.emplace(*resources_.tracer, *batch_, upload_, launcher_, download_);
    }
    // No driver is called from here on, so a device that hangs cannot hold these results back.
    if (claim(plan::Hold::secured)) {
        download_.copy_arrivals();
    }
    if (traced) {
        traced->record();
    }
    stage_ = Stage::delivering;
    download_.when_copied(
        [this] { resources_.listener->delivered(*batch_, launcher_.is_representative()); });
}

void BatchExecution::on_refused_call(const DriverError& error) {
    const std::size_t position = launcher_.position();
    const Context& context = *resources_.context;
    const Memory& memory = resources_.memory;
    if (stage_ == Stage::launching) {
        const work::BoundTask& task = batch_->attempts[position].task();
        if (std::optional<Refusal> refusal = refusal_for_launch(error, task, launcher_, context)) {
            refuse(position, std::move(*refusal));
            return;
        }
    }
    const bool shortage =
        is_shortage(error, context, is_shortage_plausible(*batch_, needed_bytes(), lease_, memory));
    // After a refused call the context is sound. But once a batch with Buffers is launched, so may
    // others be that depend on it, and a batch that has been claimed may have begun to write.
    if (shortage && (batch_->epoch == 0 || stage_ != Stage::computing) &&
        (!claimed_ || (borrows() && launcher_.events().size() == 0))) {
        resources_.listener->ran_out(memory.allocated() + (lease_.empty() ? needed_bytes() : 0));
        if (!cut_short(nullptr)) {
            dropping_ = {0, refusal_for_shortage(error, *batch_, needed_bytes(), memory), true};
            stage_ = Stage::dropping;
        }
        return;
    }
    constexpr std::array names{"allocation", "upload", "kernel", "download"};
    Fault fault =
        fault_in(names.at(static_cast<std::size_t>(std::min(stage_, Stage::computing))), error);
    fault.attempt = {batch_->id, position};
    fail(std::move(fault), error, shortage);
}

void BatchExecution::fail(Fault fault, const DriverError& error, bool shortage) const {
    if (shortage) {
        fault.out_of_memory = resources_.memory.allocated();
        fault.too_large = refusal_for_shortage(error, *batch_, needed_bytes(), resources_.memory);
    }
    throw DeviceFault(std::move(fault));
}

void BatchExecution::refuse(std::size_t position, Refusal refusal) {
    if (!cut_short(&refusal)) {
        dropping_ = {position, std::move(refusal)};
        stage_ = Stage::dropping;
    }
}

/// Lets the attempts before the one in hand finish, if they have begun to change their Buffers and
/// so cannot run again. False if there are none, or if a download would not spare the others.
bool BatchExecution::cut_short(const Refusal* refusal) {
    if (stage_ != Stage::launching || batch_->epoch == 0 || launcher_.position() == 0 ||
        batch_->touched == 0 || route().direct) {
        return false;
    }
    resources_.broken_epoch = std::max(resources_.broken_epoch, batch_->epoch);
    resources_.listener->cut_short(*batch_, launcher_.position(), refusal);
    launcher_.skip_the_rest();
    // The attempt in hand may have changed a shared array, and will run again.
    resources_.memory.forget(batch_->attempts[batch_->touched - 1].active->id);
    // What is left of the batch goes on at once.
    resources_.waker->wake();
    return true;
}

void BatchExecution::finish_dropping() {
    if (!lease_.empty()) {
        resources_.queues.flush();
        launcher_.finish_unwatched();
        check_commands();
    }
    if (is_on_other_threads() || !commands_done()) {
        return;
    }
    for (const Attempt& attempt : batch_->attempts) {
        // The job's replicas may be half uploaded.
        resources_.memory.forget(attempt.active->id);
    }
    lease_.clear();
    if (dropping_.short_of_memory) {
        resources_.memory.trim();
    }
    if (dropping_.refusal) {
        resources_.listener->refused(*batch_, dropping_.position, *dropping_.refusal);
    } else {
        resources_.listener->gave_back(*batch_);
    }
    stage_ = Stage::over;
}

bool BatchExecution::commands_done() const {
    return upload_.events().done() && launcher_.events().done() && download_.events().done();
}

bool BatchExecution::is_on_other_threads() const {
    return upload_.is_copying() || launcher_.is_calling() || download_.is_copying();
}

bool BatchExecution::waits_for_device() const {
    return stage_ == Stage::dropping || (stage_ != Stage::launching && !commands_done());
}

Activity BatchExecution::activity() const {
    return is_on_other_threads()
               ? Activity::running
               : std::min({upload_.events().activity(), launcher_.events().activity(),
                           download_.events().activity()});
}

Activity BatchExecution::exposure() const {
    if (borrows()) {
        return std::min(launcher_.events().activity(), download_.events().activity());
    }
    return route().direct ? download_.events().activity() : Activity::ended;
}

void BatchExecution::allow_retry() {
    if (claimed_ && stage_ == Stage::computing && !borrows() && !route().overwrites_input) {
        claim(plan::Hold::retryable);
    }
}

void BatchExecution::write_off() const {
    if (layout_) {
        for (const std::shared_ptr<const PinnedBlock>& pin : layout_->pins) {
            pin->written_off = true;
        }
    }
}

} // namespace clsched::device

// NOLINTEND(bugprone-unchecked-optional-access)
