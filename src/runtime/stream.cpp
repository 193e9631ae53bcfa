#include "runtime/stream.hpp"

#include "runtime/engine.hpp"
#include "support/clock.hpp"
#include "work/access.hpp"

#include <algorithm>

namespace clsched::runtime {
namespace {

/// The source and the sink each have a thread, so that neither delays the other, nor anything else.
/// The source's runs until the input ends; the sink's until every item is accounted for, and then
/// ends the stream.
class Stream : public std::enable_shared_from_this<Stream> {
public:
    Stream(std::unique_ptr<detail::Stages> stages, std::size_t window, bool ordered,
           plan::Seconds patience, const std::shared_ptr<const SchedulerState>& home)
        : stages_(std::move(stages)), window_(window), ordered_(ordered), patience_(patience),
          host_(home->host), recorder_(home->recorder),
          state_(std::make_shared<detail::JobState>(plan::JobId{}, home,
                                                    detail::Access::empty_task())) {}

    Job start(Engine& engine) {
        threads_.start(2);
        state_->set_canceller([weak = weak_from_this()] {
            if (const std::shared_ptr<Stream> self = weak.lock()) {
                self->end_from(
                    0,
                    support::make_error(errc::cancelled, [] { return "the stream was cancelled"; }),
                    true);
            }
        });
        state_->mark_running();
        engine.admit_stream(state_);
        threads_.post([self = shared_from_this(), stages = stages_]() mutable {
            self->feed(std::move(stages));
        });
        threads_.post([self = shared_from_this()] { self->drain(); });
        return detail::Access::job(state_);
    }

private:
    using Jobs = nofail::vector<std::shared_ptr<detail::JobState>>;

    struct Slot {
        std::shared_ptr<void> item;
        /// All that its launch submitted, since the last may end first if it is cancelled.
        Jobs jobs;
        std::size_t unfinished = 0;
    };

    /// It has its own share of the functions, since the stream may end without it.
    void feed(std::shared_ptr<detail::Stages> stages) {
        Host::Scope scope(*host_, state_.get());
        for (std::uint64_t number = 0; wait_for_room(); ++number) {
            std::shared_ptr<void> item;
            Jobs submitted;
            try {
                item = produce(*stages);
                if (!leave_source() || !item) {
                    break;
                }
                scope.submitted = &submitted;
                const Job job = stages->launch(item.get());
                const auto returned = detail::Access::state(job).shared_from_this();
                if (std::ranges::find(submitted, returned) == submitted.end()) {
                    submitted.push_back(returned);
                }
            } catch (...) {
                // What came before is sound, and still reaches the sink.
                end_from(number, std::current_exception());
            }
            scope.submitted = nullptr;
            if (!submitted.empty()) {
                add(number, std::move(item), submitted);
            }
        }
        stages = nullptr;
        const std::scoped_lock lock(mutex_);
        in_source_ = false;
        fed_ = true;
        sink_wakes_.notify_one();
    }

    std::shared_ptr<void> produce(detail::Stages& stages) {
        const trace::Span span(recorder_.get(), trace::on_host,
                               {.category = trace::Category::source, .name = "source"});
        return stages.produce(stop_.get_token());
    }

    /// Whether the source's item is still wanted.
    bool leave_source() {
        const std::scoped_lock lock(mutex_);
        in_source_ = false;
        if (error_) {
            sink_wakes_.notify_one();
        }
        return !error_;
    }

    bool wait_for_room() {
        std::unique_lock lock(mutex_);
        const trace::Span span(slots_.size() < window_ ? nullptr : recorder_.get(), trace::on_host,
                               {.category = trace::Category::window, .name = "window full"});
        source_wakes_.wait(lock, [&] { return error_ || slots_.size() < window_; });
        in_source_ = !error_;
        return in_source_;
    }

    void add(std::uint64_t number, std::shared_ptr<void> item, const Jobs& jobs) {
        Slot slot{std::move(item), jobs, jobs.size()};
        std::unique_lock lock(mutex_);
        slots_.emplace(number, std::move(slot));
        const bool unwanted = number >= first_unwanted_;
        lock.unlock();
        for (const std::shared_ptr<detail::JobState>& job : jobs) {
            if (unwanted) {
                job->stop();
            }
            job->when_ended([self = shared_from_this(), number] {
                const std::scoped_lock own(self->mutex_);
                if (--self->slots_.at(number).unfinished == 0 && !self->ordered_) {
                    self->ended_.push_back(number);
                }
                self->sink_wakes_.notify_one();
            });
        }
    }

    /// Runs `stage`, whose failure ends the stream unless item `number` has been dropped anyway.
    void guard(std::uint64_t number, const auto& stage) {
        try {
            stage();
        } catch (...) {
            if (number < first_unwanted_) {
                end_from(0, std::current_exception());
            }
        }
    }

    /// Null when there will be no more.
    std::pair<const std::uint64_t, Slot>* next_slot() {
        std::unique_lock lock(mutex_);
        sink_wakes_.wait(lock, [&] {
            if (slots_.empty()) {
                return fed_ || (error_ && in_source_);
            }
            return ordered_ ? slots_.begin()->second.unfinished == 0 : !ended_.empty();
        });
        if (slots_.empty() &&
            !sink_wakes_.wait_until(lock, support::to_time_point(support::now() + patience_),
                                    [&] { return !in_source_; })) {
            return nullptr;
        }
        // After an error no launch follows the source.
        sink_wakes_.wait(lock, [&] { return fed_ || !slots_.empty(); });
        if (slots_.empty() || ordered_) {
            return slots_.empty() ? nullptr : &*slots_.begin();
        }
        const std::uint64_t number = ended_.front();
        ended_.pop_front();
        return &*slots_.find(number);
    }

    /// An item's failure becomes the stream's. Only the stream's error tells the application of it.
    void collect(detail::JobState& job) {
        job.release_objects();
        if (job.failure()) {
            failed_items_.push_back(job.failure());
        }
        support::api_call([&] { state_->absorb(job); });
        if (job.failure()) {
            std::rethrow_exception(job.failure()->error());
        }
    }

    void drain() {
        const Host::Scope scope(*host_, state_.get());
        while (auto* const entry = next_slot()) {
            const std::uint64_t number = entry->first;
            Slot& slot = entry->second;
            for (const std::shared_ptr<detail::JobState>& job : slot.jobs) {
                guard(number, [&] { collect(*job); });
            }
            if (number < first_unwanted_) {
                const trace::Span span(recorder_.get(), trace::on_host,
                                       {.category = trace::Category::sink,
                                        .name = "sink",
                                        .first = number,
                                        .last = number + 1});
                guard(number, [&] { stages_->consume(slot.item.get()); });
            }
            // The item goes before its place is free, or the window would be exceeded.
            slot.item = nullptr;
            std::unique_lock lock(mutex_);
            const auto node = slots_.extract(number);
            source_wakes_.notify_one();
            lock.unlock();
        }
        stages_ = nullptr;
        finish();
    }

    /// Drops item `number` and those after it. The stream ends with the error that drops the most.
    void end_from(std::uint64_t number, std::exception_ptr error, bool by_request = false) {
        Jobs jobs;
        {
            const std::scoped_lock lock(mutex_);
            if (number >= first_unwanted_) {
                return;
            }
            first_unwanted_ = number;
            // A cancel does not hide a failure.
            if (!by_request || !error_) {
                std::swap(error_, error);
                cancelled_ = by_request;
            }
            for (auto slot = slots_.lower_bound(number); slot != slots_.end(); ++slot) {
                jobs.insert(jobs.end(), slot->second.jobs.begin(), slot->second.jobs.end());
            }
            source_wakes_.notify_one();
            sink_wakes_.notify_one();
        }
        // The newest first, or each would start as the one before it made way.
        std::ranges::reverse(jobs);
        std::ranges::for_each(jobs, &detail::JobState::stop);
        stop_.request_stop();
    }

    void finish() {
        std::unique_lock lock(mutex_);
        first_unwanted_ = 0;
        const auto failure =
            error_ ? nofail::make_shared<Failure>(error_, nullptr, cancelled_) : nullptr;
        // An item's failure always leaves the stream with an error.
        for (const std::shared_ptr<Failure>& part : std::exchange(failed_items_, {})) {
            failure->adopt(*part);
        }
        if (failure && !cancelled_) {
            host_->failures().record(failure);
        }
        lock.unlock();
        state_->end(failure);
        detail::JobState::announce(state_);
    }

    std::shared_ptr<detail::Stages> stages_;
    const std::size_t window_;
    const bool ordered_;
    const plan::Seconds patience_;
    const std::shared_ptr<Host> host_;
    const std::shared_ptr<trace::Recorder> recorder_;
    const std::shared_ptr<detail::JobState> state_;
    std::stop_source stop_;
    support::Threads threads_{"clsched-stream", 2};
    /// Only for the sink's thread.
    nofail::vector<std::shared_ptr<Failure>> failed_items_;

    std::mutex mutex_;
    std::condition_variable source_wakes_;
    std::condition_variable sink_wakes_;
    /// From launch until the sink is done with them. The source makes an item only if it will fit.
    nofail::map<std::uint64_t, Slot> slots_;
    nofail::deque<std::uint64_t> ended_;
    std::atomic<std::uint64_t> first_unwanted_ = UINT64_MAX;
    std::exception_ptr error_;
    bool cancelled_ = false;
    bool in_source_ = false;
    bool fed_ = false;
};

} // namespace

Job start_stream(std::unique_ptr<detail::Stages> stages, const StreamOptions& options,
                 Engine& engine, plan::Seconds patience) {
    if (options.window < 0) {
        throw Error(errc::invalid_argument, "StreamOptions::window must be at least 0, but is " +
                                                std::to_string(options.window));
    }
    // An item for each stage of each device and one to spare, and a few at the two ends.
    const std::size_t window = options.window > 0 ? static_cast<std::size_t>(options.window)
                                                  : 4 * (engine.devices().size() + 1);
    return std::make_shared<Stream>(std::move(stages), window, options.ordered, patience,
                                    engine.home())
        ->start(engine);
}

} // namespace clsched::runtime
