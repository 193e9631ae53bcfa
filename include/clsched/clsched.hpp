#pragma once

#include <clsched/detail/standard.hpp>

#ifdef CLSCHED_HAS_CXX20

#include <clsched/arguments.hpp>
#include <clsched/buffer.hpp>
#include <clsched/devices.hpp>
#include <clsched/error.hpp>
#include <clsched/filter.hpp>
#include <clsched/host_step.hpp>
#include <clsched/image.hpp>
#include <clsched/job.hpp>
#include <clsched/options.hpp>
#include <clsched/pin.hpp>
#include <clsched/pinned_vector.hpp>
#include <clsched/program.hpp>
#include <clsched/range.hpp>
#include <clsched/report.hpp>
#include <clsched/scheduler.hpp>
#include <clsched/task.hpp>

#endif
