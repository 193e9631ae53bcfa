#include "runtime/core.hpp"

#include "runtime/tables/job_errors.hpp"
#include "support/clock.hpp"

#include <algorithm>

namespace clsched::runtime {
namespace {

/// True if the planner has been told something new in return.
bool act_on(plan::Decisions& decisions, Core& core, plan::Seconds now) {
    for (const plan::Misfit& misfit : decisions.misfits) {
        core.jobs.at(misfit.job)
            ->note_refusal(misfit.device, refusal_for(misfit, core.configuration));
    }
    for (plan::Assignment& assignment : decisions.assignments) {
        core.batches.send(assignment, now);
    }
    for (const plan::Command& command : decisions.commands) {
        core.buffers.send(command, now);
    }
    for (const plan::JobId job : decisions.issued) {
        core.jobs.on_issued(job);
    }
    bool has_news = false;
    for (const plan::Ending& ending : decisions.endings) {
        has_news |= core.jobs.on_ending(ending);
    }
    for (const plan::DataId buffer : decisions.freed) {
        core.buffers.on_freed(buffer);
    }
    return has_news;
}

/// Why the device has no more work than it has, for the trace.
trace::State state_of(plan::DeviceId device, Core& core) {
    using trace::State;
    if (core.devices[device].stage != DeviceState::Stage::in_service) {
        return State::retired;
    }
    const plan::Prospects prospects = core.planner.prospects_of(device);
    if (prospects.waiting_for_data) {
        return State::dependency;
    }
    if (prospects.could_take) {
        return core.devices[device].load > 0 ? State::full : State::declined;
    }
    if (prospects.waiting_for_build || core.jobs.any_building()) {
        return State::building;
    }
    if (core.jobs.size() > core.planner.jobs().size()) {
        return State::dependency;
    }
    return prospects.job_running ? State::tail : State::no_work;
}

} // namespace

void provide_for(const Configuration& configuration, std::size_t jobs) {
    nofail::provide((4 * mib) + (configuration.devices.size() * 2 * mib) + (jobs * 2 * kib));
}

Core::Core(const std::shared_ptr<const Configuration>& chosen, const SchedulerState& owner,
           DeviceTable::Starter starter)
    : configuration(*chosen), scheduler(owner), planner(specs_for(configuration)),
      devices(configuration, planner.devices(), std::move(starter)),
      health(chosen, scheduler, planner, devices, builds, jobs, batches, buffers) {}

void Core::admit() const {
    if (stage != Stage::open) {
        throw Error(errc::invalid_argument, "the Scheduler is being destroyed and takes no more "
                                            "work; call wait_all first, or keep it for longer");
    }
    provide_for(configuration, jobs.size());
}

void Core::run_to_fixpoint() {
    if (stage == Stage::closed) {
        effects.moves_alarm = std::exchange(alarm_at, plan::never) != plan::never;
        return;
    }
    const plan::Seconds now = support::now();
    plan::Seconds review_at = plan::never;
    // An ending releases other jobs, which may end at once in their turn.
    for (bool has_news = true; has_news;) {
        if (builds.has_woken()) {
            for (const plan::JobId job : builds.take_woken()) {
                jobs.on_build_news(job);
            }
        }
        while (const auto notice = graph.take_notice()) {
            jobs.on_notice(*notice);
        }
        plan::Decisions decisions = planner.dispatch(now);
        review_at = decisions.review_at;
        has_news = act_on(decisions, *this, now) || graph.has_notices();
    }
    buffers.review_losses();
    if (scheduler.recorder) {
        for (const plan::DeviceId device : devices.ids()) {
            scheduler.recorder->set_state(plan::index(device), state_of(device, *this));
        }
    }
    // An early alarm is harmless, and cheaper than moving it for every batch. Only one that would
    // disturb an idle scheduler is cancelled.
    const plan::Seconds next = std::min(review_at, health.next_check());
    if (next < alarm_at ||
        (next == plan::never && alarm_at != next && alarm_at > now + tuning::harmless_alarm)) {
        alarm_at = next;
        effects.moves_alarm = true;
    }
}

} // namespace clsched::runtime
