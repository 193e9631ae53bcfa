#include "runtime/host/stream.hpp"

#include "runtime/engine.hpp"
#include "support/clock.hpp"
#include "support/weak_list.hpp"
#include "work/access.hpp"

#include <algorithm>

namespace clsched::runtime {
namespace {

/// The source and the sink are functions on threads that other streams may share. Each runs for as
/// long as it has something to do, and is then parked until the other, or a job's end, resumes it.
/// The sink ends the stream once every item is accounted for.
class Stream : public std::enable_shared_from_this<Stream> {
public:
    Stream(std::unique_ptr<detail::Stages> stages, std::size_t window, bool ordered,
           plan::Seconds patience, const std::shared_ptr<const SchedulerState>& scheduler)
        : sink_stages_(std::move(stages)), source_stages_(sink_stages_), window_(window),
          ordered_(ordered), patience_(patience), host_(scheduler->host),
          recorder_(scheduler->recorder),
          state_(std::make_shared<detail::JobState>(plan::JobId{}, scheduler,
                                                    detail::Access::empty_task())) {}

    Job start(Engine& engine) {
        threads_ = host_->stream_threads().lease();
        state_->set_canceller([weak = weak_from_this()] {
            if (const std::shared_ptr<Stream> self = weak.lock()) {
                self->end_from(
                    0,
                    support::make_error(errc::cancelled, [] { return "the stream was cancelled"; }),
                    true);
            }
        });
        state_->mark_running();
        engine.locked([&](Core& core) {
            core.admit();
            support::append_weak(core.streams, state_);
            host_->begin();
        });
        post(&Stream::feed);
        return detail::Access::job(state_);
    }

private:
    using Jobs = nofail::vector<std::shared_ptr<detail::JobState>>;

    enum class Source : std::uint8_t {
        /// The window is full.
        parked,
        /// `feed` is posted or running.
        active,
        /// `feed` is in the application's source, which may never return.
        producing,
        ended,
    };

    enum class Sink : std::uint8_t { parked, active };

    struct Slot {
        std::shared_ptr<void> item;
        /// All that its launch submitted, since the last may end first if it is cancelled.
        Jobs jobs;
        std::size_t unfinished = 0;
    };

    void post(void (Stream::*part)()) {
        (part == &Stream::feed ? threads_.source : threads_.sink)
            ->post([self = shared_from_this(), part] {
                const WatchExitHere watch;
                (*self.*part)();
            });
    }

    /// Makes way for other streams, if any is waiting for a thread.
    bool yield(void (Stream::*part)()) {
        const bool wanted = threads_.source == threads_.sink && threads_.source->has_backlog();
        if (wanted) {
            post(part);
        }
        return wanted;
    }

    // The caller of these two holds the mutex.

    void resume_source() {
        if (source_ == Source::parked) {
            source_ = Source::active;
            window_full_.reset();
            post(&Stream::feed);
        }
    }

    void resume_sink() {
        if (sink_ == Sink::parked && (next_slot() != nullptr || may_end())) {
            sink_ = Sink::active;
            post(&Stream::drain);
        }
    }

    void feed() {
        Host::Scope scope(*host_, state_.get());
        for (std::unique_lock lock(mutex_); !error_; lock.lock()) {
            if (slots_.size() >= window_) {
                source_ = Source::parked;
                window_full_.emplace(
                    recorder_.get(), trace::on_host,
                    trace::Slice{.category = trace::Category::window, .name = "window full"});
                return;
            }
            source_ = Source::producing;
            lock.unlock();
            if (!feed_one(scope)) {
                break;
            }
            if (yield(&Stream::feed)) {
                return;
            }
        }
        source_stages_ = nullptr;
        const std::scoped_lock lock(mutex_);
        source_ = Source::ended;
        resume_sink();
    }

    /// False at the end of the input.
    bool feed_one(Host::Scope& scope) {
        const std::uint64_t number = next_number_++;
        std::shared_ptr<void> item;
        Jobs submitted;
        try {
            item = produce(*source_stages_);
            if (!leave_source() || !item) {
                return false;
            }
            scope.submitted = &submitted;
            const Job job = source_stages_->launch(item.get());
            const auto returned = detail::Access::state(job).shared_from_this();
            if (std::ranges::find(submitted, returned) == submitted.end()) {
                submitted.push_back(returned);
            }
        } catch (...) {
            leave_source();
            // What came before is sound, and still reaches the sink.
            end_from(number, std::current_exception());
        }
        scope.submitted = nullptr;
        if (!submitted.empty()) {
            add(number, std::move(item), submitted);
        }
        return true;
    }

    std::shared_ptr<void> produce(detail::Stages& stages) {
        const trace::Span span(recorder_.get(), trace::on_host,
                               {.category = trace::Category::source, .name = "source"});
        return stages.produce(stop_.get_token());
    }

    /// Whether the source's item is still wanted.
    bool leave_source() {
        const std::scoped_lock lock(mutex_);
        source_ = Source::active;
        source_returned_.notify_one();
        return !error_;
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
                self->resume_sink();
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

    /// The item whose turn it is, if its jobs have ended. The caller holds the mutex.
    std::pair<const std::uint64_t, Slot>* next_slot() {
        if (!ordered_) {
            return ended_.empty() ? nullptr : &*slots_.find(ended_.front());
        }
        return slots_.empty() || slots_.begin()->second.unfinished > 0 ? nullptr : &*slots_.begin();
    }

    /// Whether no item is left or will come. After an error, no launch follows the source.
    [[nodiscard]] bool may_end() const {
        return slots_.empty() && (source_ == Source::ended || (error_ && patience_ != plan::never &&
                                                               source_ == Source::producing));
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
        std::unique_lock lock(mutex_);
        while (auto* const entry = next_slot()) {
            if (!ordered_) {
                ended_.pop_front();
            }
            lock.unlock();
            consume(entry->first, entry->second);
            if (yield(&Stream::drain)) {
                return;
            }
            lock.lock();
        }
        if (may_end()) {
            source_returned_.wait_until(lock, support::to_time_point(support::now() + patience_),
                                        [&] { return source_ != Source::producing; });
        }
        if (!may_end()) {
            sink_ = Sink::parked;
            return;
        }
        lock.unlock();
        sink_stages_ = nullptr;
        finish();
    }

    void consume(std::uint64_t number, Slot& slot) {
        for (const std::shared_ptr<detail::JobState>& job : slot.jobs) {
            guard(number, [&] { collect(*job); });
        }
        if (number < first_unwanted_) {
            const trace::Span span(recorder_.get(), trace::on_host,
                                   {.category = trace::Category::sink,
                                    .name = "sink",
                                    .first = number,
                                    .last = number + 1});
            guard(number, [&] { sink_stages_->consume(slot.item.get()); });
        }
        // The item goes before its place is free, or the window would be exceeded.
        slot.item = nullptr;
        std::unique_lock lock(mutex_);
        const auto node = slots_.extract(number);
        resume_source();
        lock.unlock();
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
            resume_source();
            resume_sink();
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

    /// Each side has its own share of the functions, since the stream may end without its source.
    std::shared_ptr<detail::Stages> sink_stages_;
    std::shared_ptr<detail::Stages> source_stages_;
    const std::size_t window_;
    const bool ordered_;
    const plan::Seconds patience_;
    const std::shared_ptr<Host> host_;
    const std::shared_ptr<trace::Recorder> recorder_;
    const std::shared_ptr<detail::JobState> state_;
    std::stop_source stop_;
    StreamThreads::Lease threads_;
    /// Only for the source.
    std::uint64_t next_number_ = 0;
    /// Only for the sink.
    nofail::vector<std::shared_ptr<Failure>> failed_items_;

    std::mutex mutex_;
    Source source_ = Source::active;
    Sink sink_ = Sink::parked;
    std::condition_variable source_returned_;
    std::optional<trace::Span> window_full_;
    /// From launch until the sink is done with them. The source makes an item only if it will fit.
    nofail::map<std::uint64_t, Slot> slots_;
    nofail::deque<std::uint64_t> ended_;
    std::atomic<std::uint64_t> first_unwanted_ = UINT64_MAX;
    std::exception_ptr error_;
    bool cancelled_ = false;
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
                                                  : 4 * (engine.scheduler->devices.size() + 1);
    return std::make_shared<Stream>(std::move(stages), window, options.ordered, patience,
                                    engine.scheduler)
        ->start(engine);
}

} // namespace clsched::runtime
