// A flight's way onto the device.

#include "device/driver/quirks.hpp"
#include "device/execution/flight.hpp"
#include "device/execution/launch.hpp"

#include <algorithm>

namespace clsched::device {
namespace {

/// Enough pieces to keep every copy thread and the link busy.
constexpr std::uint64_t upload_window = 64 * mib;

/// Results are normally held in staging until all have arrived, so that a failure spoils nothing.
/// Past these sizes they are not; the second applies where that would cost a retry.
constexpr std::uint64_t held_results = 40 * mib;
constexpr std::uint64_t held_results_in_place = 256 * mib;

} // namespace

void Flight::admit() {
    doing_ = "allocation";
    const bool stale = std::ranges::all_of(batch_->attempts, &Attempt::stale);
    if (!stale && !layout_ && !lay_out()) {
        return;
    }
    // Borrowed memory is claimed before the driver sees it, so that the job cannot end meanwhile.
    if (stale || (borrows_ && !claimed_ && !claim(plan::Hold::fragile))) {
        resources_.listener->delivered(*batch_, false);
        stage_ = Stage::over;
        return;
    }
    if (std::optional<Lease> lease = resources_.memory.lease(layout_->slots, batch_->budget)) {
        lease_ = std::move(*lease);
        plan_moves();
        secure_download_staging();
        stage_ = Stage::uploading;
    }
    if (resources_.tracer) {
        trace_lease(stage_ == Stage::uploading);
    }
}

/// Null if it is not here. If it is, its program lasts as long as the flight.
const BuiltKernel* Flight::keep_kernel(const work::Step& step) {
    const auto program = resources_.programs.find(step.program);
    if (program == resources_.programs.end()) {
        return nullptr;
    }
    const auto& kernels =
        programs_.try_emplace(program->first, program->second).first->second->kernels;
    const auto kernel = kernels.find(step.signature->name);
    return kernel == kernels.end() ? nullptr : &kernel->second;
}

/// False if the batch cannot run here.
bool Flight::lay_out() {
    const DeviceProperties& device = resources_.context->properties();
    nofail::vector<bool> rebases(batch_->attempts.size(), true);
    for (std::size_t position = 0; position < rebases.size(); ++position) {
        const work::BoundTask& task = batch_->attempts[position].task();
        for (std::size_t step = 0; step < task.steps.size(); ++step) {
            // The program of a job that has ended may be gone, and so may a kernel that is only
            // compiled for other devices.
            const BuiltKernel* found = keep_kernel(task.steps[step]);
            if (found == nullptr) {
                refuse(position,
                       {errc::build_failed, "the program has no kernel '" +
                                                task.steps[step].signature->name + "' here"});
                return false;
            }
            const BuiltKernel& kernel = *found;
            if (std::optional<Refusal> refusal = check_limits(task, step, kernel, device)) {
                refuse(position, std::move(*refusal));
                return false;
            }
            const bool has_buffers =
                std::ranges::any_of(kernel.signature->parameters, &work::Parameter::is_buffer);
            rebases[position] = rebases[position] && (kernel.rebases || !has_buffers);
        }
        ordered_ |= task.calls_a_library() || batch_->epoch != 0;
        if (task.calls_a_library() && !rebases[position] && task.grain < task.indices.size()) {
            refuse(position, {errc::invalid_argument,
                              "a kernel whose `local` variables come from a macro cannot share "
                              "slices with a library step here; use two jobs"});
            return false;
        }
    }
    layout_.emplace(*batch_, device, rebases);
    borrows_ = std::ranges::count(layout_->slots, Slot::Kind::borrowed, &Slot::kind) > 0;
    if (const std::optional<std::string> why = resources_.memory.too_large(layout_->slots)) {
        if (is_smallest() || (rebases.size() == 1 && !rebases.front())) {
            refuse(0, {errc::out_of_memory, *why});
        } else {
            resources_.listener->ran_out(resources_.memory.limit());
            stage_ = Stage::dropping;
        }
        return false;
    }
    return true;
}

void Flight::plan_moves() {
    for (const Transfer& transfer : layout_->uploads) {
        if (layout_->slots[transfer.slot].kind != Slot::Kind::replica ||
            !lease_[transfer.slot]->filled) {
            uploads_.emplace_back(transfer);
            for (const Copy& copy : layout_->copies_of(transfer)) {
                copy.attempt->bytes_up += copy.bytes;
            }
        }
    }
    for (const std::shared_ptr<DeviceBuffer>& buffer : lease_) {
        buffer->filled = true;
    }

    std::uint64_t staged = 0;
    bool staged_in_place = false;
    for (const Transfer& transfer : layout_->downloads) {
        downloads_.emplace_back(transfer);
        const bool in_place = std::ranges::any_of(layout_->copies_of(transfer), &Copy::in_place);
        if (transfer.direct) {
            direct_ |= !borrows_;
            overwrites_ |= in_place;
        } else if (!lease_[transfer.slot]->backing) {
            staged += transfer.bytes;
            staged_in_place |= in_place;
        }
    }
    streams_ =
        staged > (staged_in_place && batch_->has_fallback ? held_results_in_place : held_results);
    overwrites_ |= streams_ && staged_in_place;
}

/// A batch that cannot be given back once it has run takes its staging while it still can.
void Flight::secure_download_staging() {
    if (streams_) {
        spare_staging_ = resources_.download_staging.acquire(largest_piece);
        if (!spare_staging_) {
            throw std::bad_alloc();
        }
    } else if (batch_->epoch != 0 || direct_ || borrows_) {
        for (Move& move : downloads_) {
            if (!find_host_side(move, resources_.download_staging)) {
                throw std::bad_alloc();
            }
        }
    }
}

void Flight::upload(Turn& turn) {
    doing_ = "upload";
    while (turn.may_stage && uploads_staged_ < uploads_.size() &&
           resources_.upload_staging.bytes_in_use() < upload_window) {
        Move& move = uploads_[uploads_staged_++];
        if (!find_host_side(move, resources_.upload_staging)) {
            throw std::bad_alloc();
        }
        start_copy(move, Direction::up);
    }
    if (!turn.may_send) {
        return;
    }
    const std::size_t sent = writes_.size();
    while (writes_.size() < uploads_staged_ && uploads_[writes_.size()].copied) {
        const Move& move = uploads_[writes_.size()];
        writes_.add(enqueue(CLSCHED_CALL(clEnqueueWriteBuffer), nullptr,
                            resources_.write_queue.get(), lease_[move.transfer.slot]->memory.get(),
                            cl_bool{CL_FALSE}, move.transfer.offset, move.transfer.bytes,
                            move.host));
    }
    if (writes_.size() > sent) {
        check(clFlush(resources_.write_queue.get()), "clFlush");
        check(clRetainEvent(writes_.last()), "clRetainEvent");
        resources_.last_upload.reset(writes_.last());
        // Later pieces may be waiting for this one's staging.
        if (resources_.settings.callbacks && uploads_.size() > 1) {
            resources_.waker->wake_after(writes_.last());
        }
    }
    constexpr unsigned both_variants = 3;
    if (turn.may_launch && writes_.size() == uploads_.size() &&
        (turn.variants == 0 || (turn.variants | variants()) != both_variants)) {
        begin_launch();
    }
}

} // namespace clsched::device
