#include "support/threads.hpp"

#include "support/clock.hpp"

// Boost 1.74's Asio uses std::exchange without including it.
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#ifdef __linux__
#include <pthread.h>
#include <sys/prctl.h>
#endif

namespace clsched::support {

namespace asio = boost::asio;

struct Threads::State {
    using Guard = asio::executor_work_guard<asio::io_context::executor_type>;

    /// Not an Asio timer, which costs four system calls for each sleep where this costs one.
    struct Alarm {
        double when = 0;
        std::function<void()> function;
        Guard guard;
    };

    State(const char* thread_name, unsigned most_threads) : name(thread_name), most(most_threads) {}

    void run() {
#ifdef __linux__
        pthread_setname_np(pthread_self(), name);
        // The default would end each of this thread's sleeps up to 50 microseconds late.
        prctl(PR_SET_TIMERSLACK, 1000UL); // NOLINT(cppcoreguidelines-pro-type-vararg)
#endif
        while (!context.stopped()) {
            if (!alarm) {
                context.run_one();
            } else if (now() < alarm->when) {
                context.run_one_until(to_time_point(alarm->when));
            } else if (context.poll_one() == 0) {
                const Alarm due = std::move(*alarm);
                alarm.reset();
                due.function();
            }
        }
        const std::scoped_lock lock(mutex);
        ended.push_back(std::this_thread::get_id());
        thread_ended.notify_all();
    }

    const char* name;
    unsigned most;
    asio::io_context context;
    Guard guard{context.get_executor()};
    std::optional<Alarm> alarm;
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
        while (state->started < wanted && state->guard.owns_work()) {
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
    // Made first, since the context stops if the old alarm was its last work.
    State::Guard guard(state_->context.get_executor());
    state_->alarm.emplace(State::Alarm{when, std::move(function), std::move(guard)});
}

void Threads::cancel_alarm() {
    state_->alarm.reset();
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
