#include "runtime/lifetime.hpp"

#include "runtime/host/exit_watch.hpp"
#include "runtime/submission.hpp"
#include "support/clock.hpp"

#include <algorithm>
#include <thread>

namespace clsched::runtime {
namespace {

void start_threads_and_trace(Engine& engine) {
    const Options& options = engine.configuration->options;
    SchedulerState& scheduler = *engine.scheduler;
    engine.locked([](Core& core) { core.admit(); });
    engine.timer.start();
    engine.copiers->start();
    scheduler.host->prepare(Host::Role::handler);
    scheduler.host->prepare(Host::Role::step);
    if (options.on_device_event) {
        scheduler.host->prepare(Host::Role::device_event);
    }
    for (const device::DeviceProperties& properties : engine.configuration->devices) {
        scheduler.devices.push_back(properties.info);
    }
    if (!options.trace.empty()) {
        scheduler.recorder = nofail::make_shared<trace::Recorder>(options.trace, scheduler.devices);
    }
}

/// Downloads what of the Buffer only a device has. False if there was nothing.
bool download_the_rest(Engine& engine, detail::BufferState& buffer) {
    const region::Regions runs = engine.locked(
        [&](Core& core) { return core.planner.data().coherence().away_from_host(buffer.id); });
    nofail::vector<Job> jobs;
    // Each run has its own job, so that what is lost does not take the rest with it.
    for (const region::Region& run : runs) {
        detail::ArrayArgument array;
        array.element = {detail::Category::raw_byte, 1};
        array.data = buffer.home.get() + run.begin;
        array.count = run.size();
        array.object = &buffer;
        array.origin = run.begin;
        try {
            jobs.push_back(submit_host_access(engine, array, nullptr));
        } catch (const std::bad_alloc&) {
            break;
        }
    }
    // Draining the host would hang on a handler that is waiting for this Buffer.
    for (const Job& job : jobs) {
        job.wait_for(std::chrono::duration<double>::max());
    }
    return !runs.empty();
}

void write_back(Engine& engine, detail::BufferState& buffer, plan::Seconds deadline) {
    const region::Region all = region::all_of(buffer.id);
    if (buffer.is_adopted) {
        buffer.losses.add(all,
                          plan::make_loss(nofail::text(
                              "its scheduler has ended; its contents are in its buffer object")));
        buffer.alone = true;
        return;
    }
    // What failed jobs left comes to the host too, since their errors may yet be caught.
    engine.locked([&](Core& core) {
        core.graph.losses().copy_to(buffer.losses, all);
        core.graph.losses().overwrite(all);
    });
    for (int tries = 0;
         download_the_rest(engine, buffer) && (tries < 2 || support::now() < deadline); ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(tries));
    }
    engine.locked([&](Core& core) {
        const plan::Coherence& coherence = core.planner.data().coherence();
        coherence.losses().copy_to(buffer.losses, all);
        for (const region::Region& away : coherence.away_from_host(buffer.id)) {
            buffer.losses.add(away, plan::make_loss(nofail::text(
                                        "it was still on a device when its scheduler ended")));
        }
        buffer.alone = true;
    });
}

void write_back_buffers(Engine& engine) {
    // Jobs that came just before the refusals began, and Buffers' readers and writers, go first.
    std::unique_lock no_more_jobs(engine.scheduler->write_back_mutex, std::defer_lock);
    while (!no_more_jobs) {
        engine.scheduler->host->drain();
        no_more_jobs.lock();
        if (engine.locked([](Core& core) { return core.jobs.size() > 0; })) {
            no_more_jobs.unlock();
        }
    }
    const plan::Seconds deadline = support::now() + tuning::patience_with_shortages;
    for (const auto& buffer : engine.locked([](Core& core) { return core.buffers.in_use(); })) {
        write_back(engine, *buffer, deadline);
    }
}

void stop_workers(Engine& engine) {
    DeviceTable::Workers workers;
    DeviceTable::Workers former;
    engine.transact([&](Core& core) {
        core.stage = Core::Stage::closed;
        std::tie(workers, former) = core.devices.close();
        core.buffers.clear_commands();
        core.batches.clear();
    });
    const plan::Seconds now = support::now();
    const plan::Seconds timeout = engine.configuration->options.hang_timeout.count();
    const plan::Seconds deadline =
        now + std::min(timeout > 0 ? timeout : plan::never, tuning::patience_at_exit);
    const plan::Seconds former_deadline = now + tuning::patience_with_former_workers;
    for (const auto& worker : workers) {
        worker->stop(deadline);
    }
    for (const auto& worker : former) {
        worker->stop(former_deadline);
    }
    for (const auto& worker : workers) {
        // A build gets longer, as it cannot be interrupted and a process must not exit during one.
        const bool preparing = worker->preparing_since() != plan::never;
        worker->join(preparing ? now + tuning::patience_at_exit
                               : deadline + tuning::time_to_release);
    }
    for (const auto& worker : former) {
        worker->join(former_deadline + tuning::time_for_a_thread_to_end);
    }
}

} // namespace

std::shared_ptr<Engine> start_engine(Options options) {
    auto engine = std::make_shared<Engine>(std::move(options));
    start_threads_and_trace(*engine);
    try {
        engine->scheduler->engine = engine;
        watch_for_exit(engine);
        engine->transact([](Core& core) {
            for (const plan::DeviceId device : core.devices.ids()) {
                core.devices.open(device, false);
            }
        });
    } catch (...) {
        shut_down(*engine);
        throw;
    }
    return engine;
}

void shut_down(Engine& engine) {
    const SchedulerState& scheduler = *engine.scheduler;
    scheduler.host->drain();
    engine.transact([&](Core& core) {
        engine.intake.close(core.jobs);
        core.stage = Core::Stage::ending;
    });
    write_back_buffers(engine);
    scheduler.host->close();
    stop_workers(engine);
    engine.events.join();
    engine.timer.join(plan::never);
    engine.copiers->join(plan::never);
    if (scheduler.recorder) {
        scheduler.recorder->close();
    }
}

} // namespace clsched::runtime
