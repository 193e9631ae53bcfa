// A flight's course, and what its two ends have in common.

#include "device/execution/flight.hpp"

#include "support/clock.hpp"

#include <algorithm>
#include <new>

namespace clsched::device {

Flight::Flight(std::shared_ptr<Batch> batch, DeviceResources& resources)
    : batch_(std::move(batch)), resources_(resources) {}

void Flight::advance(Turn& turn) {
    const Stage before = stage_;
    try {
        step(turn);
    } catch (const DriverError& error) {
        handle(error);
    } catch (const Crowded&) {
        resources_.listener->ran_out(resources_.memory.limit());
        stage_ = Stage::dropping;
    } catch (const std::bad_alloc&) {
        handle(DriverError("the host's allocator", CL_OUT_OF_HOST_MEMORY));
    }
    // What is left of a batch that was cut short goes on at once.

    if (stage_ == Stage::launching && unlaunched_.empty()) {
        resources_.waker->wake();
    }
    if (stage_ == Stage::dropping) {
        resources_.broken_epoch = std::max(resources_.broken_epoch, batch_->epoch);
        turn.must_drop |= !lease_.empty();
        finish_dropping();
    }
    if (stage_ == Stage::delivering && copies_running_ == 0) {
        stage_ = Stage::over;
    }
    turn.progressed |= stage_ != before;
    leave_turn(turn);
}

void Flight::step(Turn& turn) {
    const bool orphaned = batch_->epoch != 0 && batch_->epoch <= resources_.broken_epoch;
    if (((turn.must_drop || orphaned) && stage_ == Stage::uploading) ||
        (orphaned && stage_ == Stage::waiting)) {
        stage_ = Stage::dropping;
    }
    if (stage_ == Stage::waiting && turn.may_lease && !turn.must_drop) {
        admit();
    }
    if (stage_ == Stage::uploading || stage_ == Stage::computing) {
        poll(turn);
    }
    if (stage_ == Stage::uploading) {
        upload(turn);
    }
    if (stage_ == Stage::launching) {
        launch();
    }
    if (stage_ == Stage::computing) {
        download(turn);
    }
}

void Flight::leave_turn(Turn& turn) const {
    const bool unlaunched = stage_ == Stage::waiting || stage_ == Stage::uploading;
    turn.may_lease &= stage_ != Stage::waiting;
    turn.may_stage &= stage_ != Stage::uploading || uploads_staged_ == uploads_.size();
    turn.may_send &= !unlaunched;
    turn.may_launch &= stage_ != Stage::launching;
    turn.reads_are_clear &= stage_ != Stage::computing || reads_.size() == downloads_.size();
    turn.buffers_settled &=
        batch_->epoch == 0 || stage_ == Stage::delivering || stage_ == Stage::over;
    turn.uploads_succeeded &= writes_.done();
    turn.kernels_succeeded &= kernels_.done();
    if (stage_ == Stage::computing && !kernels_.done()) {
        turn.variants |= variants();
    }
}

/// In the order of the pipeline, so that a failure is blamed on the stage where it began.
void Flight::poll(Turn& turn) {
    if (!turn.uploads_succeeded) {
        return;
    }
    polling_ = true;
    doing_ = "upload";
    position_ = 0;
    turn.progressed |= writes_.poll();
    if (uploads_released_ < writes_.completed() && uploads_.size() > 1) {
        writes_.synchronise();
    }
    for (; uploads_released_ < writes_.completed(); ++uploads_released_) {
        uploads_[uploads_released_].block = nullptr;
    }
    if (writes_.done() && (turn.kernels_succeeded || resources_.exec_queues.size() > 1)) {
        doing_ = "kernel";
        turn.progressed |= kernels_.poll();
    }
    if (writes_.done() && kernels_.done()) {
        if (launch_counter_) {
            check_launch_counter();
        }
        if (exec_queue_ != nullptr) {
            --std::exchange(exec_queue_, nullptr)->load;
        }
        doing_ = "download";
        turn.progressed |= reads_.poll();
    }
    polling_ = false;
}

bool Flight::waits_for_device() const {
    if (stage_ == Stage::launching) {
        return false;
    }
    return stage_ == Stage::dropping || !writes_.done() || !kernels_.done() || !reads_.done();
}

bool Flight::find_host_side(Move& move, Staging& staging) {
    const Transfer& transfer = move.transfer;
    if (move.host != nullptr) {
        return true;
    }
    if (transfer.direct) {
        move.host = layout_->copies_of(transfer).front().host;
    } else if (const Pages& backing = lease_[transfer.slot]->backing) {
        move.host = backing.get() + transfer.offset;
    } else {
        move.block = staging.acquire(transfer.bytes);
        // Its other owner is the pool.
        if (!move.block && spare_staging_.use_count() == 2) {
            move.block = spare_staging_;
        }
        move.host = move.block ? move.block->data() : nullptr;
    }
    return move.host != nullptr;
}

void Flight::start_copy(Move& move, Direction direction) {
    const std::span<const Copy> copies = layout_->copies_of(move.transfer);
    parts_to_deliver_ += direction == Direction::down ? 1 : 0;
    move.copy_started = resources_.tracer && !move.transfer.direct ? support::now() : 0;
    if (move.transfer.direct || are_quick(copies)) {
        if (!move.transfer.direct) {
            copy_now(copies, move.host, direction);
        }
        copy_ended(move, direction);
        return;
    }
    ++copies_running_;
    copy_in_parallel(copies, move.host, direction, *resources_.settings.copiers,
                     [this, &move, direction, waker = resources_.waker] {
                         copy_ended(move, direction);
                         // The worker may destroy the flight from here on.
                         --copies_running_;
                         waker->wake();
                     });
}

void Flight::copy_ended(Move& move, Direction direction) {
    if (move.copy_started > 0) {
        trace::Slice slice = slice_of(trace::Category::copy, move.transfer);
        slice.name = direction == Direction::up ? "copy in" : "copy out";
        slice.start = move.copy_started;
        slice.end = support::now();
        resources_.tracer->add(slice);
    }
    move.copied = true;
    if (direction == Direction::down) {
        part_delivered();
    }
}

} // namespace clsched::device
