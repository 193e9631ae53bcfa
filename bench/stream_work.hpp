#pragma once

// The work that every method of the stream and small-task benchmarks does: floats go up, through
// the kernel `stream`, and down.

#include "benchmark.hpp"

#include <cstddef>
#include <functional>

namespace bench {

struct StreamWork {
    std::size_t count = 0;
    int rounds = 1;
    /// Floats in each task; zero leaves the method to cut the work as suits it.
    std::size_t task = 0;
    bool pinned = false;
    int warm_ups = 2;
    int runs = 9;
    /// From seconds to the row's unit.
    double scale = 1e3;
    /// That submit the tasks.
    std::size_t threads = 1;
};

/// Fills `x`, times `run`, and checks all of `y` after each run, once `reclaim` has been called.
Measurement measure_stream(
    const StreamWork& work, float* x, float* y, const std::function<void()>& run,
    const std::function<void()>& reclaim = [] {});

/// Measures with each number of floats in a piece, unless the work fixes it, and keeps the best.
Measurement with_best_piece(const StreamWork& work,
                            const std::function<Measurement(std::size_t)>& measure);

/// How many rounds make the kernel last as long as the upload.
double balanced_rounds(const Setting& setting);
StreamWork balanced_stream(const Setting& setting, bool pinned);

enum class Ours { every_device, one_device, pinned_in_place, traced };
Measurement clsched_stream(const StreamWork& work, Ours how = Ours::every_device);

Measurement link_floor(const StreamWork& work);
Measurement blocking_loop(const StreamWork& work);
enum class Refill { on_callbacks, after_waits };
Measurement three_queues(const StreamWork& work, Refill refill);
Measurement boost_compute_queues(const StreamWork& work);
Measurement starpu_stream(const StreamWork& work, const char* policy);
Measurement cuda_streams(const StreamWork& work);

/// Adds the rows of the peers that overlap transfers.
void add_peers(Benchmark& benchmark, const std::string& group, const std::string& unit,
               const std::function<StreamWork(const Setting&)>& work);

} // namespace bench
