// Sorts a flight's errors into the job's, the memory's and the device's.

#include "device/driver/quirks.hpp"
#include "device/execution/flight.hpp"
#include "device/execution/launch.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <string_view>

namespace clsched::device {
namespace {

/// A shortage may pass, so a job's smallest piece is tried this often before it moves on.
constexpr unsigned shortages_to_refuse = 3;

} // namespace

void Flight::handle(const DriverError& error) {
    const bool in_kernel = std::string_view(doing_) == "kernel";
    // All kernels have completed if it is the wait for their launch_counter that has failed.
    if (polling_ && in_kernel && !kernels_.done()) {
        position_ = launched_[kernels_.completed()].position;
    }
    if (!polling_ && in_kernel) {
        if (std::optional<Refusal> refusal = refusal_for_launch(error)) {
            refuse(position_, std::move(*refusal));
            return;
        }
    }
    const bool shortage = is_shortage(error);
    // After a refused call the context is sound. After a failed command it is not.
    // Once a batch with buffers is launched, so may others be that depend on it.
    const bool recoverable = !polling_ && (batch_->epoch == 0 || stage_ != Stage::computing) &&
                             (!claimed_ || (borrows_ && kernels_.size() == 0));

    if (recoverable && shortage) {
        run_out_of_memory(error);
        return;
    }
    Fault failure{
        nofail::text([&] { return fmt::format("the {} failed: {}", doing_, error.what()); }),
        plan::AttemptId{batch_->id, position_},
        polling_ && in_kernel,
        {},
        {}};
    if (shortage) {
        failure.out_of_memory = resources_.memory.allocated();
        failure.too_large = refusal_for_shortage(error);
    }
    throw DeviceFault(std::move(failure));
}

/// Set if the call was at fault, and not the device.
std::optional<Refusal> Flight::refusal_for_launch(const DriverError& error) const {
    const work::BoundTask& task = batch_->attempts[position_].task();
    const auto too_large = [&](const work::Step& step) {
        return !step.is_library && step.group[0] * step.group[1] * step.group[2] >
                                       kernel_for(step).signature->largest_group;
    };
    if (quirks::may_mean_too_many_registers(error.code) &&
        std::ranges::any_of(task.steps, too_large) && resources_.context->still_works()) {
        return Refusal{errc::invalid_argument, nofail::text([&] {
                           return fmt::format(
                               "{}, for a work-group larger than the driver allows this "
                               "kernel; use a smaller local size",
                               error.what());
                       })};
    }
    return as_refusal(error, task);
}

/// An ambiguous error is taken for a shortage where that is likely, or the only hope.
bool Flight::is_shortage(const DriverError& error) const {
    if (error.out_of_memory()) {
        return true;
    }
    if (!quirks::may_mean_no_memory(error.code) || polling_ ||
        (!lease_.empty() && std::ranges::all_of(lease_, &DeviceBuffer::proven))) {
        return false;
    }
    const Memory& memory = resources_.memory;
    const bool likely =
        lease_.empty() || memory.allocated() >= std::min(64 * mib, memory.limit() / 8);
    const bool can_shrink = !is_smallest() || batch_->budget > needed_bytes();
    return (likely || (!batch_->has_fallback && can_shrink)) && resources_.context->still_works();
}

bool Flight::is_smallest() const {
    const plan::Piece& piece = batch_->attempts.front().piece;
    return batch_->attempts.size() == 1 && piece.end - piece.begin == 1;
}

std::optional<Refusal> Flight::refusal_for_shortage(const DriverError& error) const {
    if (!is_smallest() || batch_->budget > needed_bytes() ||
        ++batch_->attempts.front().active->shortages < shortages_to_refuse) {
        return std::nullopt;
    }
    return Refusal{errc::out_of_memory, nofail::text([&] {
                       return fmt::format(
                           "it needs {} of device memory at once, and {} although the limit is {}",
                           describe_bytes(needed_bytes()), error.what(),
                           describe_bytes(resources_.memory.limit()));
                   })};
}

std::uint64_t Flight::needed_bytes() const {
    std::uint64_t bytes = 0;
    if (layout_) {
        for (const Slot& slot : layout_->slots) {
            bytes += slot.kind == Slot::Kind::window ? 0 : slot.bytes;
        }
    }
    return std::max<std::uint64_t>(bytes, 1);
}

void Flight::run_out_of_memory(const DriverError& error) {
    resources_.listener->ran_out(resources_.memory.allocated() +
                                 (lease_.empty() ? needed_bytes() : 0));
    if (cut_short(nullptr)) {
        return;
    }
    refusal_ = refusal_for_shortage(error);
    position_ = 0;
    short_of_memory_ = true;
    stage_ = Stage::dropping;
}

void Flight::refuse(std::size_t position, Refusal refusal) {
    position_ = position;
    if (!cut_short(&refusal)) {
        refusal_ = std::move(refusal);
        stage_ = Stage::dropping;
    }
}

/// Lets the attempts before the present one finish, if they have begun to change their buffers and
/// so cannot run again. False if there are none, or if a download would not spare the others.
bool Flight::cut_short(const Refusal* refusal) {
    if (stage_ != Stage::launching || batch_->epoch == 0 || position_ == 0 ||
        batch_->touched == 0 || direct_) {
        return false;
    }
    resources_.broken_epoch = std::max(resources_.broken_epoch, batch_->epoch);
    resources_.listener->cut_short(*batch_, position_, refusal);
    unlaunched_.clear();
    skipped_some_ = true;
    return true;
}

void Flight::check_commands() {
    const std::size_t position = position_;
    try {
        Turn ignored;
        poll(ignored);
    } catch (const DriverError& error) {
        handle(error);
    }
    position_ = position;
}

void Flight::finish_dropping() {
    if (!lease_.empty()) {
        // Commands that were enqueued just before the error have not been flushed yet.
        clFlush(resources_.write_queue.get());
        if (exec_queue_ != nullptr) {
            (std::exchange(unwatched_kernels_, false) ? clFinish
                                                      : clFlush)(exec_queue_->queue.get());
        }
        clFlush(resources_.read_queue.get());
        check_commands();
    }
    if (copies_running_ > 0 || !writes_.done() || !kernels_.done() || !reads_.done()) {
        return;
    }
    if (exec_queue_ != nullptr) {
        --exec_queue_->load;
    }
    for (const Attempt& attempt : batch_->attempts) {
        // Its replicas may be half uploaded.
        resources_.memory.forget(attempt.active->id);
    }
    lease_.clear();
    if (short_of_memory_) {
        resources_.memory.trim();
    }
    if (refusal_) {
        resources_.listener->refused(*batch_, position_, *refusal_);
    } else {
        resources_.listener->gave_back(*batch_);
    }
    stage_ = Stage::over;
}

Activity Flight::activity() const {
    return copies_running_ > 0
               ? Activity::running
               : std::min({writes_.activity(), kernels_.activity(), reads_.activity()});
}

Activity Flight::exposure() const {
    if (borrows_) {
        return std::min(kernels_.activity(), reads_.activity());
    }
    return direct_ ? reads_.activity() : Activity::ended;
}

void Flight::write_off() const {
    if (layout_) {
        for (const std::shared_ptr<const PinnedBlock>& pin : layout_->pins) {
            pin->written_off = true;
        }
    }
}

void Flight::stand_down() {
    if (claimed_ && stage_ == Stage::computing && !borrows_ && !overwrites_) {
        claim(plan::Hold::retryable);
    }
}

} // namespace clsched::device
