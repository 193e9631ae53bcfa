#include "runtime/host/check_runner.hpp"

#include "runtime/tables/job_errors.hpp"
#include "work/access.hpp"
#include "work/check.hpp"

#include <algorithm>

namespace clsched::runtime {
namespace {

/// Waits for the launch, and returns the device that ran it.
plan::DeviceId launch_for_check(Engine& engine, work::BoundTask task, const PendingCheck& check) {
    const auto job = nofail::make_shared<JobRecord>(plan::JobId{engine.next_id()}, engine.scheduler,
                                                    detail::Access::empty_task());
    job->active = nofail::make_shared<work::ActiveTask>(std::move(task));
    engine.transact([&](Core& core) { core.jobs.add_check(job, *check.sequence, check.devices); });
    job->wait();
    const Report report = job->report();
    const auto ran = std::ranges::max_element(report.devices, {}, &DeviceReport::chunks);
    return plan::DeviceId{static_cast<std::size_t>(ran - report.devices.begin())};
}

void check_and_report(Engine& engine, PendingCheck& check) {
    std::optional<std::pair<errc, std::string>> problem;
    std::exception_ptr error;
    try {
        // All launches go to the device that ran the first, since devices may round differently.
        work::check(*check.active, [&](work::BoundTask task) {
            check.devices = {launch_for_check(engine, std::move(task), check)};
        });
    } catch (const Error& found) {
        problem = {support::code_of(found), nofail::text(found.what())};
    } catch (const std::bad_alloc&) {
        problem = {errc::out_of_memory,
                   nofail::text("the host has no memory for copies of the job's data")};
    } catch (...) {
        error = std::current_exception();
    }
    engine.transact([&](Core& core) {
        if (const JobRecord* job = core.jobs.find(check.job); job != nullptr && problem) {
            error = error_for(*job, problem->first,
                              [&] { return "Options::check: " + problem->second; });
        }
        core.jobs.on_checked(check.job, error);
        core.builds.leave(*check.sequence);
    });
}

} // namespace

void run_check(Engine& engine, PendingCheck check) {
    engine.scheduler->host->post(
        Host::Role::check, [kept = engine.shared_from_this(), own = std::move(check)]() mutable {
            check_and_report(*kept, own);
        });
}

} // namespace clsched::runtime
