#include "support/threads.hpp"

#include "support/clock.hpp"
#include "support/errors.hpp"
#include "support/tuning.hpp"

// Boost 1.74's Asio uses std::exchange without including it.
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <optional>
#include <system_error>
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
        nofail::Function function;
        Guard guard;
    };

    State(const char* thread_name, unsigned most_threads, Growth how)
        : name(thread_name), most(most_threads), growth(how) {}

    static inline thread_local bool runs_here = false;

    void run() {
        runs_here = true;
#ifdef __linux__
        pthread_setname_np(pthread_self(), name);
        // The default would end each of this thread's sleeps up to 50 microseconds late.
        prctl(PR_SET_TIMERSLACK, 1000UL); // NOLINT(cppcoreguidelines-pro-type-vararg)
#endif
        while (!context.stopped()) {
            if (started > most) {
                const auto lifetime = to_time_point(now() + tuning::spare_thread_lifetime);
                if (context.run_one_until(lifetime) == 0 && retire()) {
                    return;
                }
            } else if (!alarm) {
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

    /// Takes the calling thread out of the pool, if it is a spare one that nothing needs.
    bool retire() {
        const std::scoped_lock lock(mutex);
        if (started <= most || !guard.owns_work()) {
            return false;
        }
        // `post` counts its function and then the threads, so one of the two sees the other.
        if (--started < unfinished) {
            ++started;
            return false;
        }
        const auto own =
            std::ranges::find(threads, std::this_thread::get_id(), &std::thread::get_id);
        own->detach();
        threads.erase(own);
        return true;
    }

    [[nodiscard]] bool has_backlog() const { return unfinished > started; }

    /// The watcher's thread. It doubles the others for as long as functions wait behind some that
    /// block.
    static void watch(const std::shared_ptr<State>& state) {
        std::unique_lock lock(state->mutex);
        while (state->guard.owns_work()) {
            state->watched = false;
            if (!state->has_backlog()) {
                state->watcher_wakes.wait(lock);
                continue;
            }
            state->watched = true;
            lock.unlock();
            if (state->proves_stalled()) {
                try_to_grow(state, 2 * state->started);
            }
            lock.lock();
        }
    }

    /// Looks on for a while.
    [[nodiscard]] bool proves_stalled() const {
        const std::uint64_t begun_before = begun;
        const double start = now();
        const std::clock_t processor_start = std::clock();
        std::this_thread::sleep_until(to_time_point(start + tuning::stall_check_interval));
        const double elapsed = now() - start;
        const double busy = static_cast<double>(std::clock() - processor_start) / CLOCKS_PER_SEC;
        const bool has_idle_cores =
            busy < elapsed * std::thread::hardware_concurrency() * (1 - tuning::idle_part_of_cores);
        const auto functions = static_cast<double>(begun - begun_before);
        // On busy cores each added thread slows the others, which must not count as a further
        // stall.
        return has_idle_cores ? elapsed * started > functions * tuning::blocking_function
                              : elapsed * most > functions * tuning::long_function;
    }

    /// A thread that cannot start is no error here: the functions wait for those there are.
    static void try_to_grow(const std::shared_ptr<State>& state, unsigned limit) {
        try {
            grow_to(state, std::min(state->unfinished.load(), limit));
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch)
        }
    }

    /// Throws `std::system_error` or `std::bad_alloc` if a thread cannot start.
    static void grow_to(const std::shared_ptr<State>& state, unsigned count) {
        if (state->started < count) {
            const std::scoped_lock lock(state->mutex);
            while (state->started < count && state->guard.owns_work()) {
                state->threads.emplace_back([state] { state->run(); });
                ++state->started;
            }
        }
    }

    const char* name;
    unsigned most;
    Growth growth;
    asio::io_context context;
    Guard guard{context.get_executor()};
    std::optional<Alarm> alarm;
    std::atomic<unsigned> unfinished = 0;
    std::atomic<unsigned> started = 0;
    std::atomic<std::uint64_t> begun = 0;
    /// The watcher is awake.
    std::atomic<bool> watched = false;

    std::mutex mutex;
    std::condition_variable thread_ended;
    std::condition_variable watcher_wakes;
    bool has_watcher = false;
    nofail::vector<std::thread> threads;
    nofail::vector<std::thread::id> ended;
};

Threads::Threads(const char* name, unsigned most, Growth growth)
    : state_(std::make_shared<State>(name, most, growth)) {}

Threads::~Threads() {
    const std::scoped_lock lock(state_->mutex);
    state_->guard.reset();
    state_->watcher_wakes.notify_one();
    for (std::thread& thread : state_->threads) {
        thread.detach();
    }
}

void Threads::start(unsigned count) {
    try {
        State::grow_to(state_, count);
        const std::scoped_lock lock(state_->mutex);
        if (state_->growth == Growth::when_stalled && !state_->has_watcher) {
            std::thread(State::watch, state_).detach();
            state_->has_watcher = true;
        }
    } catch (const std::system_error& error) {
        throw Error(errc::out_of_memory,
                    std::string("a thread cannot start (") + error.what() +
                        "); raise the process's limit on threads or on memory");
    }
}

void Threads::post(nofail::Function function) {
    struct Handler {
        using allocator_type = nofail::Allocator<char>;
        [[nodiscard]] static allocator_type get_allocator() { return {}; }

        void operator()() {
            if (pool->growth == Growth::when_stalled) {
                ++pool->begun;
            }
            std::exchange(run, {})();
            --pool->unfinished;
        }

        nofail::Function run;
        State* pool;
    };

    // The function may destroy this object as soon as it is posted.
    const std::shared_ptr<State> state = state_;
    ++state->unfinished;
    State::try_to_grow(state, state->most);
    if (state->growth == Growth::when_stalled && !state->watched && state->has_backlog()) {
        const std::scoped_lock lock(state->mutex);
        state->watcher_wakes.notify_one();
    }
    asio::post(state->context, Handler{std::move(function), state.get()});
}

bool Threads::has_backlog() const {
    return state_->has_backlog();
}

void Threads::set_alarm(double when, nofail::Function function) {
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
    state.watcher_wakes.notify_one();
    // The caller's own function is outstanding work, which keeps its siblings running too.
    if (!is_current()) {
        state.thread_ended.wait_until(lock, to_time_point(deadline),
                                      [&] { return state.ended.size() == state.started; });
    }
    nofail::vector<std::thread> threads = std::exchange(state.threads, {});
    const nofail::vector<std::thread::id> ended = state.ended;
    lock.unlock();
    for (std::thread& thread : threads) {
        if (std::ranges::find(ended, thread.get_id()) != ended.end()) {
            thread.join();
        } else {
            thread.detach();
        }
    }
}

bool Threads::is_any_current() {
    return State::runs_here;
}

bool Threads::is_current() const {
    return state_->context.get_executor().running_in_this_thread();
}

} // namespace clsched::support
