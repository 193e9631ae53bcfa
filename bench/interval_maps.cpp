// The library's interval map beside Boost.ICL's, on what the task graph does for each job: join the
// readers of one array, and replace the writer of another.

#include "benchmark.hpp"
#include "region/region_map.hpp"
#include "timing.hpp"

#include <boost/icl/split_interval_map.hpp>
#include <fmt/core.h>

namespace bench {
namespace {

struct Users {
    std::shared_ptr<int> writer;
    std::shared_ptr<int> readers;

    /// This is how Boost.ICL changes a part of a run.
    Users& operator+=(const Users& other) {
        readers = other.readers;
        return *this;
    }
    friend bool operator==(const Users&, const Users&) = default;
};

constexpr std::uint64_t array_bytes = 4096;

struct OwnMap {
    std::uint64_t add(const std::shared_ptr<int>& job, std::uint64_t read, std::uint64_t written) {
        std::uint64_t edges = 0;
        map.update({{}, read, read + array_bytes}, [&](const auto& /*part*/, Users& users) {
            edges += users.writer ? 1U : 0U;
            users.readers = job;
        });
        map.assign(
            {{}, written, written + array_bytes}, {job, nullptr},
            [&](const auto& /*part*/, const Users& users) { edges += users.readers ? 1U : 0U; });
        return edges;
    }

    clsched::region::RegionMap<Users> map;
};

struct IclMap {
    using Bytes = boost::icl::right_open_interval<std::uint64_t>;

    std::uint64_t add(const std::shared_ptr<int>& job, std::uint64_t read, std::uint64_t written) {
        const auto count = [&](std::uint64_t at, auto member) {
            const auto [first, last] = map.equal_range(Bytes(at, at + array_bytes));
            return static_cast<std::uint64_t>(std::count_if(
                first, last, [&](const auto& run) { return run.second.*member != nullptr; }));
        };
        std::uint64_t edges = count(read, &Users::writer);
        map.add({Bytes(read, read + array_bytes), Users{nullptr, job}});
        edges += count(written, &Users::readers);
        map.set({Bytes(written, written + array_bytes), Users{job, nullptr}});
        return edges;
    }

    boost::icl::split_interval_map<std::uint64_t, Users, boost::icl::partial_enricher, std::less,
                                   boost::icl::inplace_plus, boost::icl::inter_section, Bytes>
        map;
};

template <class Map>
Measurement measure_map(std::uint64_t arrays, std::uint64_t jobs) {
    const auto job = std::make_shared<int>();
    const auto each_job = [&](auto add) {
        std::uint64_t edges = 0;
        for (std::uint64_t i = 0; i < jobs; ++i) {
            edges += add(((i * 13) + 1) % arrays, i * 7 % arrays);
        }
        return edges;
    };
    std::vector<bool> is_written(arrays);
    std::vector<bool> is_read(arrays);
    const std::uint64_t expected = each_job([&](std::uint64_t read, std::uint64_t written) {
        is_read[read] = true;
        const unsigned edges = (is_written[read] ? 1U : 0U) + (is_read[written] ? 1U : 0U);
        is_written[written] = true;
        is_read[written] = false;
        return edges;
    });
    std::uint64_t edges = 0;
    const auto run = [&] {
        Map map;
        edges = each_job([&](std::uint64_t read, std::uint64_t written) {
            return map.add(job, 2 * array_bytes * read, 2 * array_bytes * written);
        });
    };
    return repeat(1, 5, 1e9 / static_cast<double>(jobs), run,
                  [&] { require(std::exchange(edges, 0) == expected, "the edges"); });
}

} // namespace

Benchmark intervals_benchmark() {
    Benchmark benchmark{"intervals", "an interval map's time for each job", "real hardware"};
    for (const std::uint64_t arrays : {32U, 10'000U}) {
        for (const auto& [method, measure] :
             {std::pair("clsched", &measure_map<OwnMap>), {"Boost.ICL", &measure_map<IclMap>}}) {
            benchmark.rows.push_back({fmt::format("{} arrays", arrays), method, "ns",
                                      [arrays, own = measure](const Setting& setting) {
                                          return own(arrays, setting.pick(1'000'000U, 1000U));
                                      }});
        }
    }
    return benchmark;
}

} // namespace bench
