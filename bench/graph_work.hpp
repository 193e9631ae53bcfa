#pragma once

// A random graph of small tasks, each of which reads one array and updates another.

#include "benchmark.hpp"

#include <cstdint>
#include <functional>
#include <vector>

namespace bench {

class GraphWork {
public:
    using Array = std::vector<std::uint32_t>;

    struct Edge {
        std::size_t from = 0;
        std::size_t to = 0;
    };

    explicit GraphWork(const Setting& setting);

    /// `run` submits every task and waits. `read` gives an array's contents, off the clock.
    Measurement measure(const std::function<void()>& run,
                        const std::function<Array(std::size_t)>& read) const;

    std::vector<Array> arrays;
    std::vector<Edge> tasks;

private:
    int runs_;
};

Measurement starpu_graph(const GraphWork& work, const char* policy);

} // namespace bench
