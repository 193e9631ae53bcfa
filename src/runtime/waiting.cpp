#include "runtime/waiting.hpp"

#include "runtime/engine.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::runtime {
namespace {

/// Spins until `deadline` at most. True if a worker has left this thread a batch to end.
bool await_delivery(Engine& engine, const std::function<bool()>& is_over, plan::Seconds deadline) {
    engine.deliveries.enter();
    while (!engine.deliveries.has_items() && !is_over() && support::now() < deadline) {
        support::relax();
    }
    const bool any = engine.deliveries.has_items();
    engine.accept_deliveries();
    return any;
}

} // namespace

void help_until(const SchedulerState& scheduler, const std::function<bool()>& is_over,
                plan::Seconds deadline) {
    // The library's other threads run the application's code, and so must not feed a device.
    if (support::Threads::is_any_current()) {
        return;
    }
    scheduler.has_waited.store(true, std::memory_order_relaxed);
    const std::shared_ptr<Engine> engine = is_over() ? nullptr : scheduler.live_engine();
    for (bool again = engine != nullptr; again && !is_over();) {
        const ShortPath::Help help =
            engine->locked([](Core& core) { return core.short_path.help(); });
        if (help.worker) {
            help.worker->feed_until(is_over, deadline);
        }
        // After its device, a job may still need a host thread, as for a reduction.
        const plan::Seconds patience =
            help.worker ? tuning::longest_spin : tuning::patience_for_deliveries;
        again = help.is_brief && !is_over() && support::has_cores_to_spin() &&
                await_delivery(*engine, is_over, std::min(deadline, support::now() + patience));
    }
}

} // namespace clsched::runtime
