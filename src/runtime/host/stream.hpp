#pragma once

#include "runtime/handles/job_state.hpp"

#include <clsched/detail/stream.hpp>
#include <clsched/options.hpp>

#include <memory>

namespace clsched::runtime {

/// Starts a stream, and returns the job that stands for all of it. After a failure or a cancel, it
/// waits for its source no longer than `patience`, and then ends without it.
Job start_stream(std::unique_ptr<detail::Stages> stages, const StreamOptions& options,
                 Engine& engine, plan::Seconds patience = plan::never);

} // namespace clsched::runtime
