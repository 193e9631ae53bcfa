#pragma once

// The errors that a job ends with.

#include "runtime/tables/device_table.hpp"
#include "runtime/tables/job_record.hpp"
#include "support/errors.hpp"

namespace clsched::runtime {

/// `message` returns the text, which follows the job's label.
std::exception_ptr error_for(const JobRecord& job, errc code, const auto& message) {
    return support::make_error(code, [&] {
        return (job.label.empty() ? std::string() : "job '" + job.label + "': ") + message();
    });
}

/// For the `Error` or `std::bad_alloc` that is being handled.
std::exception_ptr current_error_for(const JobRecord& job);

/// Says of each of the job's devices why it cannot run the job.
std::exception_ptr no_device_error(const JobRecord& job, const DeviceTable& devices,
                                   const Configuration& configuration);

/// For an outcome that device faults have brought about.
std::exception_ptr fault_error(const JobRecord& job, const plan::Ending& ending);

device::Refusal refusal_for(const plan::Misfit& misfit, const Configuration& configuration);

} // namespace clsched::runtime
