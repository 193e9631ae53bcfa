#pragma once

#include "device/batch.hpp"
#include "device/execution/resources.hpp"
#include "work/source.hpp"

#include <memory>

namespace clsched::device {

/// One generation of one device: a context, the thread that feeds it, one that builds and one for
/// library steps. No function here calls a driver but the two of the short path, so a device that
/// hangs can hold up only its own threads, which keep the worker alive for as long as they need it.
/// Thread-safe.
class Worker {
public:
    Worker() = default;
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    virtual ~Worker() = default;

    /// Opens the device, in the background. Throws if its threads cannot start.
    virtual void start() = 0;
    virtual void build(work::ProgramId program, std::shared_ptr<const work::Source> source,
                       const Variant& variant) = 0;
    /// Work runs in this order, once one of the next three functions has been called.
    virtual void run(std::shared_ptr<Batch> batch) = 0;
    virtual void run(std::shared_ptr<Command> command) = 0;
    virtual void wake() = 0;
    /// The short path: the calling thread enqueues the work, and is expected to wait for it.
    virtual void feed() = 0;
    /// The calling thread does all that the worker's would, while there is work and no other does.
    virtual void feed_until(const std::function<bool()>& is_over, plan::Seconds deadline) = 0;
    /// The application's buffer serves as this allocation, until a command frees it.
    virtual void adopt(const plan::Allocation& allocation,
                       std::shared_ptr<DeviceBuffer> buffer) = 0;
    virtual void forget(work::TaskId active) = 0;
    virtual void forget(work::ProgramId program) = 0;

    /// Releases everything once its commands have ended. What a driver may still use at
    /// `deadline` is never released. A second call may bring the deadline forward.
    virtual void stop(plan::Seconds deadline) = 0;
    virtual void join(plan::Seconds deadline) = 0;

    /// Null if the device could not be opened. It waits for that, up to a limit.
    [[nodiscard]] virtual std::shared_ptr<const Context> context() const = 0;

    /// When a command last ended, or work last reached the idle device.
    [[nodiscard]] virtual plan::Seconds last_progress() const = 0;
    /// When the opening or the build now under way began; `never` if there is none.
    [[nodiscard]] virtual plan::Seconds preparing_since() const = 0;
    [[nodiscard]] virtual bool is_setting_up() const = 0;
    /// It has been told to stop, and has not come out of a driver call since.
    [[nodiscard]] virtual bool stuck() const = 0;
    [[nodiscard]] virtual bool finished() const = 0;
};

std::shared_ptr<Worker> make_worker(DeviceProperties properties, Settings settings,
                                    std::shared_ptr<Listener> listener);

} // namespace clsched::device
