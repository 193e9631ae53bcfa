#pragma once

#include "benchmark.hpp"

namespace bench {

/// The stencil of `everyday` as one CUDA graph of `count` steps, which is made off the clock.
Measurement cuda_graph_steps(const Setting& setting, std::size_t side, std::size_t count);

} // namespace bench
