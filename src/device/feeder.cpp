#include "device/feeder.hpp"

#include "device/driver/discovery.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::device {

void Feeder::start(nofail::Function opening) {
    thread_.start();
    // A wake-up must not keep the feeder alive, or a driver's thread might be the one to destroy
    // it.
    waker_ = Waker::make([this] {
        thread_.post([weak = weak_from_this()] {
            if (const std::shared_ptr<Feeder> self = weak.lock()) {
                self->own_turn();
            }
        });
    });
    thread_.post(std::move(opening));
}

void Feeder::open(const std::shared_ptr<const Context>& context, Settings settings,
                  std::shared_ptr<Listener> listener) {
    const std::scoped_lock lock(turn_mutex_);
    pipeline_ = std::make_unique<Pipeline>(context, std::move(settings), std::move(listener),
                                           waker_, last_progress_);
}

void Feeder::add(Item item) {
    const std::scoped_lock lock(inbox_mutex_);
    if (!is_closed_) {
        inbox_.push_back(std::move(item));
    }
}

void Feeder::note_progress() {
    last_progress_ = support::now();
}

/// One turn. It returns when to take the next.
plan::Seconds Feeder::advance() {
    waker_->answer();
    // A stand-in may come while the device is still opening, and must leave it the inbox.
    if (!pipeline_) {
        return plan::never;
    }
    {
        const std::scoped_lock lock(inbox_mutex_);
        taken_.swap(inbox_);
    }
    const auto driver = quirks::take_turn(properties_);
    for (Item& item : taken_) {
        if (auto* batch = std::get_if<std::shared_ptr<Batch>>(&item)) {
            pipeline_->add(std::move(*batch));
        } else if (auto* command = std::get_if<std::shared_ptr<Command>>(&item)) {
            pipeline_->add(std::move(*command));
        } else {
            std::get<Change>(item)(*pipeline_);
        }
    }
    taken_.clear();
    return pipeline_->pump();
}

void Feeder::own_turn() {
    if (waker_->is_diverted() && !stop_heard_) {
        look_again_at(support::now() + tuning::watch_interval);
        return;
    }
    const std::scoped_lock lock(turn_mutex_);
    const plan::Seconds next = std::min(advance(), stop_by_);
    const plan::Seconds now = support::now();
    if (stop_heard_ && (!pipeline_ || pipeline_->empty() || now >= stop_by_)) {
        close();
    } else if (now < stood_in_at_ + tuning::longest_short_path) {
        // While stand-ins come and go, looking in on them is cheaper than being woken by each.
        look_again_at(std::min(next, now + tuning::watch_interval));
    } else {
        look_again_at(next);
    }
}

void Feeder::look_again_at(plan::Seconds when) {
    next_look_ = when;
    if (when == plan::never) {
        thread_.cancel_alarm();
    } else {
        thread_.set_alarm(when, [self = shared_from_this()] { self->own_turn(); });
    }
}

/// Nothing if another thread is having its turn.
std::optional<Feeder::Turn> Feeder::try_turn(plan::Seconds start, Hold may_hold) {
    const std::unique_lock lock(turn_mutex_, std::try_to_lock);
    if (!lock) {
        return std::nullopt;
    }
    const plan::Seconds next = advance();
    stood_in_at_ = support::now();
    // One long turn may only have pinned or allocated much memory.
    const plan::Seconds length = stood_in_at_ - start;
    if (may_hold == Hold::briefly && length > tuning::call_that_holds_a_caller) {
        const plan::Seconds pause = tuning::pause_over_held_call * length;
        if (start < std::exchange(suspect_until_, stood_in_at_ + pause)) {
            shunned_until_ = suspect_until_;
        }
    }
    return Turn{stood_in_at_, next, !pipeline_ || pipeline_->empty(),
                next_look_ <= stood_in_at_ + tuning::watch_interval};
}

void Feeder::feed() {
    std::optional<Turn> turn;
    const plan::Seconds now = support::now();
    if (now > shunned_until_ && waker_->divert()) {
        turn = try_turn(now, Hold::briefly);
        // What has ended in that turn may have started more.
        turn = turn && waker_->is_pending() ? try_turn(now, Hold::briefly) : turn;
        waker_->restore();
    }
    if (!turn || (!turn->is_idle && !turn->is_watched)) {
        wake();
    }
}

void Feeder::feed_until(const std::function<bool()>& is_over, plan::Seconds deadline) {
    plan::Seconds now = support::now();
    if (now <= shunned_until_ || !waker_->divert()) {
        return;
    }
    const Hold may_hold = deadline == plan::never ? Hold::for_ever : Hold::briefly;
    deadline = std::min(deadline, now + (2 * tuning::longest_short_path));
    // A device that computes on the host's cores needs this one, and a callback saves the polls.
    const bool spins =
        quirks::has_slow_callbacks(properties_) && !quirks::runs_on_host_cores(properties_);
    const plan::Seconds awake_until = now + tuning::longest_polling_spin;
    std::optional<Turn> turn;
    for (;;) {
        turn = try_turn(now, may_hold);
        now = turn ? turn->ended_at : support::now();
        if (is_over() || now >= deadline || (turn && turn->is_idle && !waker_->is_pending())) {
            break;
        }
        const plan::Seconds next = std::min(turn ? turn->next : now, deadline);
        if (!turn || (spins && (turn->next == plan::never || next < now + tuning::longest_spin))) {
            support::spin_once();
        } else {
            // Being woken takes as long as a small job on a CPU.
            while (!spins && !waker_->is_pending() &&
                   support::now() < std::min(next, awake_until)) {
                support::spin_once();
            }
            waker_->sleep_until(spins ? next - tuning::longest_spin : next);
            now = support::now();
        }
    }
    waker_->restore();
    if (!turn || (!turn->is_idle && turn->next != plan::never)) {
        wake();
    }
}

void Feeder::stop(plan::Seconds deadline) {
    stop_requested_ = true;
    thread_.post([self = shared_from_this(), deadline] {
        {
            const std::scoped_lock lock(self->turn_mutex_);
            self->stop_heard_ = true;
            self->stop_by_ = std::min(self->stop_by_, deadline);
        }
        self->own_turn();
    });
}

void Feeder::close() {
    const auto driver = quirks::take_turn(properties_);
    look_again_at(plan::never);
    waker_->disconnect();
    {
        const std::scoped_lock lock(inbox_mutex_);
        is_closed_ = true;
        taken_.swap(inbox_);
    }
    taken_.clear();
    if (pipeline_ && (!pipeline_->empty() || is_disconnected(properties_))) {
        // A driver that may wake up at any time must find its memory still there.
        pipeline_->write_off();
        nofail::keep_for_ever(nofail::make_shared<std::unique_ptr<Pipeline>>(std::move(pipeline_)));
    }
    pipeline_ = nullptr;
    finished_ = true;
}

} // namespace clsched::device
