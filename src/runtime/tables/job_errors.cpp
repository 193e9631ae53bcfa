#include "runtime/tables/job_errors.hpp"

#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clsched::runtime {

std::exception_ptr current_error_for(const JobRecord& job) {
    try {
        throw;
    } catch (const Error& error) {
        return error_for(job, support::code_of(error), [&] { return error.what(); });
    } catch (const std::bad_alloc&) {
        return std::make_exception_ptr(support::host_out_of_memory());
    }
}

std::exception_ptr no_device_error(const JobRecord& job, const DeviceTable& devices,
                                   const Configuration& configuration) try {
    std::optional<errc> code;
    std::string reasons;
    std::string previous;
    bool any_down = false;
    for (const plan::DeviceId device : *job.phase.devices) {
        if (configuration.is_host(device)) {
            continue;
        }
        Verdict verdict = verdict_on(*job.phase.sequence, device);
        if (const auto refusal = job.refusals.find(device); refusal != job.refusals.end()) {
            verdict.reason = refusal->second.reason;
            code = refusal->second.code;
        } else if (verdict.build == plan::Build::failed) {
            code = code.value_or(verdict.code);
        } else {
            verdict.reason = devices[device].reason;
            any_down = true;
        }
        reasons += fmt::format("\n{}: {}", configuration.describe(device),
                               verdict.reason == previous ? "the same" : verdict.reason);
        previous = verdict.reason;
    }
    // A device that is down might have had the memory, or built the program.
    const bool devices_at_fault = !code || (any_down && *code != errc::invalid_argument);
    const auto& kernel = job.phase.sequence->key->front();
    if (job.foreign.stays_home && !devices_at_fault && configuration.devices.size() > 1) {
        reasons += "\nTo run it away from its adopted buffer, leave that device out of "
                   "JobOptions::devices";
    }
    return error_for(job, devices_at_fault ? errc::device_failed : *code, [&] {
        return kernel.first->source->setup ? "no device can run the library step:" + reasons
                                           : fmt::format("no device can run kernel '{}':{}",
                                                         std::string_view(kernel.second), reasons);
    });
} catch (const std::bad_alloc&) {
    return std::make_exception_ptr(support::host_out_of_memory());
}

std::exception_ptr fault_error(const JobRecord& job, const plan::Ending& ending) {
    const work::BoundTask& task = job.active->task;
    const auto because = [&](errc code, const char* why) {
        return error_for(job, code, [&] {
            return fmt::format("{}: {}: {}", task.steps.front().signature->title(), why,
                               job.last_failure);
        });
    };
    if (ending.outcome == plan::Outcome::input_lost) {
        return error_for(job, errc::data_lost, [&] {
            return "part of a Buffer that it reads is lost: " + ending.loss->message;
        });
    }
    if (ending.outcome == plan::Outcome::out_of_retries) {
        return because(errc::device_failed,
                       "a chunk has failed more often than Options::retries allows");
    }
    if (ending.outcome == plan::Outcome::faulty_kernel) {
        return because(errc::device_failed,
                       "it has brought down two devices, so it is probably at fault itself; look "
                       "for an access out of bounds, or an endless loop. The second time");
    }
    return std::ranges::any_of(task.arrays, &work::Array::borrowed)
               ? because(errc::device_failed, "its only device has failed")
               : because(errc::data_lost,
                         "a device was lost while its results were overwriting the job's memory, "
                         "so the chunk cannot run again");
}

device::Refusal refusal_for(const plan::Misfit& misfit, const Configuration& configuration) {
    const device::DeviceProperties& properties = configuration[misfit.device];
    return {errc::out_of_memory, nofail::text([&] {
                return fmt::format("it has no room for the {} that the job needs at once; "
                                   "its limits are {}, and {} for one array",
                                   describe_bytes(misfit.bytes),
                                   describe_bytes(memory_of(properties, configuration.options)),
                                   describe_bytes(properties.largest_allocation));
            })};
}

} // namespace clsched::runtime
