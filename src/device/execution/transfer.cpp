#include "device/execution/transfer.hpp"

#include "device/driver/quirks.hpp"
#include "device/execution/slices.hpp"
#include "support/assert.hpp"
#include "support/clock.hpp"
#include "support/large_copy.hpp"

#include <algorithm>
#include <new>

namespace clsched::device {

Transfer::Transfer(Direction direction, DeviceResources& resources)
    : direction_(direction), resources_(resources),
      staging_(direction == Direction::up ? resources.upload_staging : resources.download_staging),
      events_(direction == Direction::up ? "clEnqueueWriteBuffer" : "clEnqueueReadBuffer",
              resources.tracer.has_value()) {}

Transfer::~Transfer() {
    CLSCHED_ASSERT(!is_copying());
    while (released_ < blocks_.size()) {
        release_next();
    }
}

void Transfer::clear() {
    CLSCHED_ASSERT(events_.size() == 0 && copying_ == 0);
    while (released_ < blocks_.size()) {
        release_next();
    }
    blocks_.clear();
    parts_.clear();
    next_part_ = next_byte_ = released_ = 0;
}

void Transfer::stage_some() {
    // A transfer may always have one block, so that a halo does not wait for a whole array's
    // staging.
    while (!is_staged() && (staging_.flowing_bytes < tuning::flowing_bytes ||
                            released_ == blocks_.size() || parts_[next_part_].host != nullptr)) {
        stage_next(true);
        if (direction_ == Direction::up) {
            start_copy(blocks_[copying_++]);
        }
    }
}

void Transfer::stage_all() {
    while (!is_staged()) {
        stage_next(false);
    }
}

void Transfer::stage_next(bool flows) {
    const Part& part = parts_[next_part_];
    std::uint64_t bytes = part.bytes - next_byte_;
    const std::uint64_t row = part.rows > 1 ? part.bytes / part.rows : 1;
    bytes = part.rows > 1 ? quirks::rows_in_one_copy(bytes / row) * row : bytes;
    const auto at_most = [&](std::uint64_t limit) {
        return std::min(bytes, std::max(limit / row * row, row));
    };
    bytes = part.direct ? bytes : at_most(tuning::largest_block);
    std::shared_ptr<PinnedBlock> pinned = part.host == nullptr ? staging_.acquire(bytes) : nullptr;
    if (part.host == nullptr && !pinned && !flows) {
        throw std::bad_alloc();
    }
    Block& block = blocks_.emplace_back();
    if (part.host != nullptr) {
        block.host =
            part.host + (part.direct && part.rows > 1 ? next_byte_ / row * part.pitch : next_byte_);
    } else if (pinned) {
        block.host = pinned->data();
        block.charge = flows ? pinned->size() : 0;
        block.pinned = std::move(pinned);
    } else {
        bytes = at_most(tuning::lean_block);
        block.lean.resize(bytes);
        block.host = block.lean.data();
        block.charge = tuning::largest_block;
    }
    staging_.flowing_bytes += block.charge;
    block.part = part;
    block.range = {next_byte_, next_byte_ + bytes};
    next_byte_ = block.range.end == part.bytes ? 0 : block.range.end;
    next_part_ += next_byte_ == 0 ? 1 : 0;
}

Owned<cl_event> Transfer::enqueue_block(const Block& block, cl_command_queue queue,
                                        cl_event after) const {
    const Part& part = block.part;
    const bool up = direction_ == Direction::up;
    const std::size_t row = part.bytes / part.rows;
    const std::size_t offset =
        part.offset + (part.rows == 1 ? block.range.begin : block.range.begin / row * part.pitch);
    if (block.range.size() <= row) {
        const auto send = [&](const char* call, auto function) {
            return enqueue(call, function, after, queue, part.memory, cl_bool{CL_FALSE}, offset,
                           block.range.size(), block.host);
        };
        return up ? send(CLSCHED_CALL(clEnqueueWriteBuffer))
                  : send(CLSCHED_CALL(clEnqueueReadBuffer));
    }
    using Three = std::array<std::size_t, 3>;
    const Three origin{offset, 0, 0};
    const Three host_origin{};
    const Three region{row, block.range.size() / row, 1};
    const auto send = [&](const char* call, auto function) {
        return enqueue(call, function, after, queue, part.memory, cl_bool{CL_FALSE}, origin.data(),
                       host_origin.data(), region.data(), part.pitch, std::size_t{0},
                       part.direct ? part.pitch : row, std::size_t{0}, block.host);
    };
    return up ? send(CLSCHED_CALL(clEnqueueWriteBufferRect))
              : send(CLSCHED_CALL(clEnqueueReadBufferRect));
}

void Transfer::enqueue_ready(cl_command_queue queue, cl_event after, Wake wake) {
    while (events_.size() < blocks_.size() &&
           (direction_ == Direction::down || blocks_[events_.size()].parts_to_copy == 0)) {
        events_.add(
            enqueue_block(blocks_[events_.size()], queue, events_.size() == 0 ? after : nullptr));
        if (wake == Wake::each && resources_.settings.callbacks) {
            resources_.waker->wake_after(events_.last());
        }
    }
}

bool Transfer::flush(cl_command_queue queue, Wake wake) {
    if (flushed_ == events_.size()) {
        return false;
    }
    if (wake == Wake::last && resources_.settings.callbacks) {
        resources_.waker->wake_after(events_.last());
    }
    check(clFlush(queue), "clFlush");
    flushed_ = events_.size();
    return true;
}

bool Transfer::poll() {
    const bool progressed = events_.poll();
    if (direction_ == Direction::up && released_ < events_.completed()) {
        if (!is_one_block()) {
            events_.synchronise();
        }
        while (released_ < events_.completed()) {
            release_next();
        }
    }
    return progressed;
}

void Transfer::copy_arrivals() {
    while (has_arrivals()) {
        start_copy(blocks_[copying_++]);
    }
    while (released_ < copying_ && blocks_[released_].parts_to_copy == 0) {
        release_next();
    }
}

void Transfer::when_copied(std::function<void()> done) {
    when_copied_ = std::move(done);
    if (--awaited_ == 0) {
        when_copied_();
    }
}

void Transfer::start_copy(Block& block) {
    if (block.part.direct || block.part.copies.empty()) {
        block.parts_to_copy = 0;
        return;
    }
    ++awaited_;
    block.copy_started = resources_.tracer ? support::now() : 0;
    const std::uint64_t bytes = block.range.size();
    const auto copy_part = [this, &block](std::uint64_t at, std::uint64_t length) {
        const std::uint64_t begin = block.range.begin + at;
        copy_range(block.part.copies, {begin, std::min(block.range.end, begin + length)},
                   block.host + at, direction_);
    };
    const bool here = hurries_ && block.part.bytes <= tuning::largest_block;
    if (bytes <= (here ? 2 * tuning::quick_copy : tuning::quick_copy)) {
        copy_part(0, bytes);
        part_copied(block);
        return;
    }
    // One thread cannot keep up with a link.
    if (here) {
        const auto run = [&](std::size_t part) {
            copy_part(part * tuning::quick_copy, tuning::quick_copy);
        };
        const std::size_t parts = divide_up(bytes, tuning::quick_copy);
        support::share_out(*resources_.settings.copiers,
                           std::min((parts - 1) / 2, tuning::most_helpers), parts, std::cref(run));
        part_copied(block);
        return;
    }
    block.parts_to_copy = divide_up(bytes, tuning::copy_part);
    parts_on_threads_ += block.parts_to_copy;
    for (std::uint64_t at = 0; at < bytes; at += tuning::copy_part) {
        resources_.settings.copiers->post([this, &block, copy_part, at, waker = resources_.waker] {
            copy_part(at, tuning::copy_part);
            const bool is_last = part_copied(block);
            // The worker may destroy the transfer from here on.
            if (--parts_on_threads_ == 0 || is_last) {
                waker->wake();
            }
        });
    }
}

/// True if that was the block's last part.
bool Transfer::part_copied(Block& block) {
    if (--block.parts_to_copy > 0) {
        return false;
    }
    if (resources_.tracer) {
        trace::Slice slice = slice_of(block, trace::Category::copy);
        slice.start = block.copy_started;
        slice.end = support::now();
        resources_.tracer->add(slice);
    }
    if (--awaited_ == 0) {
        when_copied_();
    }
    return true;
}

void Transfer::release_next() {
    Block& block = blocks_[released_++];
    staging_.flowing_bytes -= block.charge;
    block.pinned = nullptr;
    block.lean = nofail::vector<std::byte>();
}

nofail::vector<trace::Slice> Transfer::timed_slices(Tracer& tracer,
                                                    plan::Seconds not_before) const {
    const auto category =
        direction_ == Direction::up ? trace::Category::upload : trace::Category::download;
    nofail::vector<trace::Slice> slices;
    for (std::size_t i = 0; i < events_.size(); ++i) {
        if (const auto times = tracer.times_of(events_, i, not_before)) {
            trace::Slice& slice = slices.emplace_back(slice_of(blocks_[i], category));
            slice.start = times->start;
            slice.end = times->end;
        }
    }
    return slices;
}

trace::Slice Transfer::slice_of(const Block& block, trace::Category category) const {
    trace::Slice slice = slice_for(category, block.part.copies, direction_);
    slice.bytes = block.range.size();
    slice.for_room = block.part.for_room;
    return slice;
}

} // namespace clsched::device
