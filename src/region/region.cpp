#include "region/region.hpp"

namespace clsched::region {
namespace {

/// A batch's two edges, each with two halos, give a row at most this many regions.
constexpr std::size_t most_interleaved = 4;

} // namespace

Rects to_rects(const Regions& regions) {
    if (regions.size() == 1) {
        return {Rect{regions.front()}};
    }
    nofail::vector<bool> taken(regions.size());
    // Calls `visit` with the place of each of the rect's rows, for as long as they are there.
    const auto follow = [&](Rect rect, std::size_t from, const auto& visit) {
        for (rect.rows = 0;; ++rect.rows) {
            const Region row = rect.row(rect.rows);
            while (from < regions.size() && regions[from].begin < row.begin) {
                ++from;
            }
            if (from == regions.size() || taken[from] || regions[from] != row) {
                return rect;
            }
            visit(from++);
        }
    };
    Rects rects;
    for (std::size_t i = 0; i < regions.size(); ++i) {
        if (taken[i]) {
            continue;
        }
        Rect best{regions[i]};
        for (std::size_t next = i + 1; next < std::min(regions.size(), i + 1 + most_interleaved);
             ++next) {
            const Rect found =
                follow({regions[i], 1, regions[next].begin - regions[i].begin}, i, [](auto) {});
            best = found.rows > best.rows ? found : best;
        }
        rects.push_back(
            best.rows == 1 ? best : follow(best, i, [&](std::size_t at) { taken[at] = true; }));
    }
    return rects;
}

} // namespace clsched::region
