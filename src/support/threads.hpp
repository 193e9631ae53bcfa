#pragma once

#include "support/nofail.hpp"

#include <memory>

namespace clsched::support {

/// Threads that run posted functions, on an Asio context. More start as they are needed, and none
/// wakes while there is nothing to do. Asio is behind this interface because its headers would
/// otherwise dominate the library's build time.
class Threads {
public:
    /// What may happen when functions wait, and there are `most` threads.
    enum class Growth : std::uint8_t {
        none,
        /// For functions that may block for any time: spare threads start while they do.
        when_stalled,
    };

    /// With one thread, functions run in the order they were posted.
    Threads(const char* name, unsigned most, Growth growth = Growth::none);
    Threads(const Threads&) = delete;
    Threads& operator=(const Threads&) = delete;
    /// Never blocks: threads that were not joined finish what is posted and end by themselves.
    ~Threads();

    /// Starts threads until there are `count`, or throws `Error`. It must precede the first `post`.
    /// Thread-safe.
    void start(unsigned count = 1);

    /// Never fails: if no further thread can start, the function waits for one of those there are.
    /// Thread-safe. `function` must not throw.
    void post(nofail::Function function);

    /// Runs `function` at `when`, on `support::now()`'s scale, in place of any earlier alarm. What
    /// has been posted runs first.
    /// Only for a single thread, and only from that thread.
    void set_alarm(double when, nofail::Function function);
    void cancel_alarm();

    /// Lets the threads end once nothing is posted and no alarm is set, and waits for that until
    /// `deadline`. It does not wait for the calling thread, nor for one stuck past the deadline.
    void join(double deadline);

    /// Whether a function is waiting for a thread.
    [[nodiscard]] bool has_backlog() const;
    [[nodiscard]] bool is_current() const;
    /// Whether this thread belongs to any object of this class.
    [[nodiscard]] static bool is_any_current();

private:
    struct State;

    std::shared_ptr<State> state_;
};

} // namespace clsched::support
