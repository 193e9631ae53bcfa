#pragma once

#include "device/execution/pipeline.hpp"
#include "support/mutex.hpp"
#include "support/threads.hpp"

#include <atomic>
#include <functional>
#include <variant>

namespace clsched::device {

/// Gives one device's pipeline its turns. They are taken by a thread of its own, or on the short
/// path by a thread of the application that stands in for it, and never by two at once.
/// Thread-safe.
class Feeder : public std::enable_shared_from_this<Feeder> {
public:
    using Change = nofail::Callable<Pipeline&>;
    using Item = std::variant<std::shared_ptr<Batch>, std::shared_ptr<Command>, Change>;

    explicit Feeder(DeviceProperties properties) : properties_(std::move(properties)) {}

    /// Throws if the thread cannot start. `opening` runs there first, and may call `open` and then
    /// `wake`.
    void start(nofail::Function opening);
    void open(const std::shared_ptr<const Context>& context, Settings settings,
              std::shared_ptr<Listener> listener);

    /// The pipeline gets items in this order, at its next turn once the device is open.
    void add(Item item);

    // As in `Worker`.

    void wake() { waker_->wake(); }
    void feed();
    void feed_until(const std::function<bool()>& is_over, plan::Seconds deadline);
    void stop(plan::Seconds deadline);
    void join(plan::Seconds deadline) { thread_.join(deadline); }

    [[nodiscard]] plan::Seconds last_progress() const { return last_progress_; }
    void note_progress();
    [[nodiscard]] bool is_stopping() const { return stop_requested_; }
    [[nodiscard]] bool stuck() const { return stop_requested_ && !stop_heard_; }
    [[nodiscard]] bool finished() const { return finished_; }

private:
    /// What a stand-in learns from its turn.
    struct Turn {
        plan::Seconds ended_at = 0;
        plan::Seconds next = plan::never;
        bool is_idle = false;
        /// The feeder's own thread will soon look at the pipeline without being woken.
        bool is_watched = false;
    };

    /// How long a stand-in can afford a driver's call to take.
    enum class Hold : std::uint8_t { briefly, for_ever };

    plan::Seconds advance();
    std::optional<Turn> try_turn(plan::Seconds start, Hold may_hold);
    void own_turn();
    void look_again_at(plan::Seconds when);
    void close();

    const DeviceProperties properties_;
    std::shared_ptr<Waker> waker_;

    support::BusyMutex inbox_mutex_;
    nofail::vector<Item> inbox_;
    bool is_closed_ = false;

    /// Held for a turn. It guards the members up to `stood_in_at_`.
    support::BusyMutex turn_mutex_;
    std::unique_ptr<Pipeline> pipeline_;
    /// Swapped with the inbox, so that neither is allocated anew.
    nofail::vector<Item> taken_;
    plan::Seconds stop_by_ = plan::never;
    plan::Seconds suspect_until_ = 0;
    plan::Seconds stood_in_at_ = -plan::never;

    /// A driver whose calls block is left to the feeder's own thread for a while.
    std::atomic<plan::Seconds> shunned_until_ = 0;
    std::atomic<plan::Seconds> next_look_ = plan::never;
    std::atomic<plan::Seconds> last_progress_ = 0;
    std::atomic<bool> stop_requested_ = false;
    std::atomic<bool> stop_heard_ = false;
    std::atomic<bool> finished_ = false;

    support::Threads thread_{"clsched-device", 1};
};

} // namespace clsched::device
