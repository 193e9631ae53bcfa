#pragma once

#include "runtime/job_state.hpp"

#include <clsched/detail/stream.hpp>
#include <clsched/options.hpp>

#include <memory>

namespace clsched::runtime {

/// Starts a stream, and returns the job that stands for all of it.
Job start_stream(std::unique_ptr<detail::Stages> stages, const StreamOptions& options,
                 const std::shared_ptr<const Home>& home);

} // namespace clsched::runtime
