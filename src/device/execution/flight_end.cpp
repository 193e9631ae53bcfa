// A flight's way back to the job's memory.

#include "device/execution/flight.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

/// How many pieces of a streamed download are in staging at once.
constexpr std::size_t download_window = 16;

} // namespace

/// Whether its reads can be queued behind its kernels, unseen. Reads that touch the job's memory
/// cannot, since a failed kernel's download still delivers. Nor can they with several exec
/// queues, where a short kernel's results would wait in line for a long kernel.
bool Flight::chains_reads() const {
    return !direct_ && !streams_ && !downloads_.empty() && resources_.exec_queues.size() == 1;
}

void Flight::download(Turn& turn) {
    doing_ = "download";
    const bool computed =
        writes_.done() && kernels_.done() && (batch_->epoch == 0 || turn.buffers_settled);
    if (computed && (direct_ || streams_) && !claimed_ && !downloads_.empty()) {
        if (!claim(direct_ || overwrites_ ? plan::Hold::fragile : plan::Hold::retryable)) {
            downloads_.clear();
        }
    }
    if (streams_) {
        stream_results();
    }
    if (computed || (chains_reads() && turn.reads_are_clear)) {
        send_reads();
    }
    if (computed && reads_.size() == downloads_.size() && reads_.done()) {
        deliver();
    }
}

bool Flight::claim(plan::Hold hold) {
    resources_.listener->claim(*batch_, hold);
    claimed_ = std::ranges::any_of(batch_->attempts, &Attempt::won);
    return claimed_;
}

void Flight::send_reads() {
    const std::size_t sent = reads_.size();
    // Another queue may not read a borrowed buffer while the next chunk's kernel is writing to it.
    cl_command_queue queue =
        borrows_ ? resources_.exec_queues.front().queue.get() : resources_.read_queue.get();
    while (reads_.size() < downloads_.size() &&
           (!streams_ || reads_.size() < downloads_released_ + download_window)) {
        Move& move = downloads_[reads_.size()];
        if (!find_host_side(move, resources_.download_staging)) {
            // The spare block is free again once the piece that it holds has been copied.
            if (streams_) {
                break;
            }
            throw std::bad_alloc();
        }
        reads_.add(enqueue(CLSCHED_CALL(clEnqueueReadBuffer),
                           reads_.size() == 0 ? kernels_.last() : nullptr, queue,
                           lease_[move.transfer.slot]->memory.get(), cl_bool{CL_FALSE},
                           move.transfer.offset, move.transfer.bytes, move.host));
        if (resources_.settings.callbacks && (streams_ || reads_.size() == downloads_.size())) {
            resources_.waker->wake_after(reads_.last());
        }
    }
    if (reads_.size() > sent) {
        check(clFlush(queue), "clFlush");
    }
}

void Flight::stream_results() {
    if (downloads_copying_ < reads_.completed()) {
        reads_.synchronise();
    }
    while (downloads_copying_ < reads_.completed()) {
        start_copy(downloads_[downloads_copying_++], Direction::down);
    }
    while (downloads_released_ < downloads_copying_ && downloads_[downloads_released_].copied) {
        downloads_[downloads_released_++].block = nullptr;
    }
}

void Flight::deliver() {
    (downloads_.empty() ? kernels_ : reads_).synchronise();
    for (const std::shared_ptr<DeviceBuffer>& buffer : lease_) {
        buffer->proven = true;
    }
    nofail::vector<Traced> slices = resources_.tracer ? trace_commands() : nofail::vector<Traced>();
    // No driver is called from here on, so a device that hangs cannot hold these results back.
    claim(plan::Hold::secured);
    record(slices);
    stage_ = Stage::delivering;
    while (claimed_ && downloads_copying_ < downloads_.size()) {
        start_copy(downloads_[downloads_copying_++], Direction::down);
    }
    part_delivered();
}

void Flight::part_delivered() {
    if (--parts_to_deliver_ == 0) {
        resources_.listener->delivered(*batch_, !skipped_some_);
    }
}

} // namespace clsched::device
