#pragma once

#include "device/batch.hpp"
#include "device/execution/resources.hpp"
#include "support/threads.hpp"
#include "work/source.hpp"

#include <atomic>
#include <future>
#include <memory>

namespace clsched::device {

class Pipeline;

/// One life of one device: a context, the thread that feeds it, one that builds and one for
/// library steps. No function here calls a driver, so a device that hangs can hold up only its own
/// threads, which keep the worker alive for as long as they need it. Thread-safe.
class Worker : public std::enable_shared_from_this<Worker> {
public:
    /// Use `make_shared`, then `start`.
    Worker(DeviceProperties properties, Settings settings, std::shared_ptr<Listener> listener);
    ~Worker();
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    /// Opens the device, in the background. Throws if its threads cannot start.
    void start();
    void build(work::ProgramId program, std::shared_ptr<const work::Source> source,
               const Variant& variant);
    void run(std::shared_ptr<Batch> batch);
    void run(std::shared_ptr<Command> command);
    void forget(work::TaskId active);
    void forget(work::ProgramId program);

    /// Releases everything once its commands have ended. What a driver may still use at
    /// `deadline` is never released. A second call may bring the deadline forward.
    void stop(plan::Seconds deadline);
    void join(plan::Seconds deadline);

    /// Null if the device could not be opened. It waits for that, up to a limit.
    [[nodiscard]] std::shared_ptr<const Context> context() const;

    /// When a command last ended, or work last reached the idle device.
    [[nodiscard]] plan::Seconds last_progress() const { return last_progress_; }
    /// When the opening or the build now under way began; `never` if there is none.
    [[nodiscard]] plan::Seconds preparing_since() const;
    [[nodiscard]] bool is_setting_up() const { return setting_up_; }
    /// It has been told to stop, and has not come out of a driver call since.
    [[nodiscard]] bool stuck() const { return stop_requested_ && !stop_heard_; }
    [[nodiscard]] bool finished() const { return finished_; }

private:
    template <class Function>
    void post(Function function);
    template <class Item>
    void add(std::shared_ptr<Item> item);
    void open();
    void build_now(const std::shared_ptr<const Context>& context, work::ProgramId program,
                   const work::Source& source, const Variant& variant);
    void report_shortage(work::ProgramId program, const char* why);
    BuiltProgram set_up(const std::shared_ptr<const Context>& context, const work::Source& source);
    void pump();
    void close();

    DeviceProperties properties_;
    Settings settings_;
    std::shared_ptr<Listener> listener_;
    std::shared_ptr<const Ticket> ticket_;
    std::shared_ptr<Waker> waker_;
    std::promise<std::weak_ptr<const Context>> opening_;
    std::shared_future<std::weak_ptr<const Context>> context_;

    /// These two belong to the worker's thread.
    std::unique_ptr<Pipeline> pipeline_;
    plan::Seconds stop_by_ = plan::never;

    std::atomic<double> last_progress_ = 0;
    std::atomic<double> opening_since_;
    std::atomic<double> building_since_ = 0;
    std::atomic<std::size_t> builds_pending_ = 0;
    std::atomic<bool> setting_up_ = false;
    std::atomic<bool> stop_requested_ = false;
    std::atomic<bool> stop_heard_ = false;
    std::atomic<bool> finished_ = false;

    support::Threads thread_{"clsched-device", 1};
    support::Threads builder_{"clsched-build", 1};
};

} // namespace clsched::device
