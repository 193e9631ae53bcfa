#include "support/threads.hpp"

#include "support/clock.hpp"

// Boost 1.74's Asio uses std::exchange without including it.
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#ifdef __linux__
#include <pthread.h>
#endif

namespace clsched::support {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

Clock::time_point to_time_point(double when) {
    // Callers say "never" with infinity, which no integer clock can hold.
    constexpr double decade = 3e8;
    return Clock::time_point(std::chrono::duration_cast<Clock::duration>(
        std::chrono::duration<double>(std::min(when, now() + decade))));
}

} // namespace

struct Threads::State {
    State(const char* thread_name, unsigned most_threads) : name(thread_name), most(most_threads) {}

    void run() {
#ifdef __linux__
        pthread_setname_np(pthread_self(), name);
#endif
        context.run();
        const std::scoped_lock lock(mutex);
        ended.push_back(std::this_thread::get_id());
        thread_ended.notify_all();
    }

    const char* name;
    unsigned most;
    asio::io_context context;
    asio::executor_work_guard<asio::io_context::executor_type> guard{context.get_executor()};
    /// Made on first use, since a timer turns every wake-up from a futex into an epoll.
    std::optional<asio::steady_timer> alarm;
    std::atomic<unsigned> unfinished = 0;
    std::atomic<unsigned> started = 0;

    std::mutex mutex;
    std::condition_variable thread_ended;
    std::vector<std::thread> threads;
    std::vector<std::thread::id> ended;
};

Threads::Threads(const char* name, unsigned most) : state_(std::make_shared<State>(name, most)) {}

Threads::~Threads() {
    const std::scoped_lock lock(state_->mutex);
    state_->guard.reset();
    for (std::thread& thread : state_->threads) {
        thread.detach();
    }
}

void Threads::post(std::function<void()> function) {
    // The function may destroy this object as soon as it is posted.
    const std::shared_ptr<State> state = state_;
    const unsigned wanted = std::min(++state->unfinished, state->most);
    if (state->started < wanted) {
        const std::scoped_lock lock(state->mutex);
        if (state->started < wanted && state->guard.owns_work()) {
            state->threads.emplace_back([state] { state->run(); });
            ++state->started;
        }
    }
    asio::post(state->context, [count = &state->unfinished, run = std::move(function)]() mutable {
        std::exchange(run, nullptr)();
        --*count;
    });
}

void Threads::set_alarm(double when, std::function<void()> function) {
    if (!state_->alarm) {
        state_->alarm.emplace(state_->context);
    }
    state_->alarm->expires_at(to_time_point(when));
    state_->alarm->async_wait([run = std::move(function)](const boost::system::error_code& error) {
        if (!error) {
            run();
        }
    });
}

void Threads::cancel_alarm() {
    if (state_->alarm) {
        state_->alarm->cancel();
    }
}

void Threads::join(double deadline) {
    State& state = *state_;
    std::unique_lock lock(state.mutex);
    state.guard.reset();
    // The caller's own function is outstanding work, which keeps its siblings running too.
    if (!is_current()) {
        state.thread_ended.wait_until(lock, to_time_point(deadline),
                                      [&] { return state.ended.size() == state.started; });
    }
    std::vector<std::thread> threads = std::exchange(state.threads, {});
    const std::vector<std::thread::id> ended = state.ended;
    lock.unlock();
    for (std::thread& thread : threads) {
        if (std::ranges::find(ended, thread.get_id()) != ended.end()) {
            thread.join();
        } else {
            thread.detach();
        }
    }
}

bool Threads::is_current() const {
    return state_->context.get_executor().running_in_this_thread();
}

} // namespace clsched::support
