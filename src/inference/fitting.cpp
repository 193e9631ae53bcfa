#include "inference/fitting.hpp"

#include "support/tuning.hpp"
#include "work/data_object.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace clsched::inference {
namespace {

using detail::ArrayArgument;

/// How many slopes, and how many pitches for each, are worth trying.
constexpr std::size_t most_candidates = 4;

/// In each plane, unit `u` touches only bytes `u * slope + reach`.
struct Cut {
    Wide slope = 0;
    Bounds reach = no_values;
    Wide planes = 1;
    Wide pitch = 0;
    /// The last byte of the first plane that any plane's accesses come to.
    Wide last = 0;

    [[nodiscard]] Wide width() const { return reach.high - reach.low + 1; }
};

Bounds bytes_of(const Case& access, const Form& less) {
    const Bounds first = access.system.bounds(access.begin - less);
    const Form size = access.end - access.begin;
    if (first.empty()) {
        return first;
    }
    return {first.low, (size.terms.empty() ? first.high + size.constant
                                           : access.system.bounds(access.end - less).high) -
                           1};
}

Bounds reach_of(const Usage& usage, Wide slope) {
    Bounds reach = no_values;
    for (const Case& access : usage.cases) {
        reach = hull(reach, bytes_of(access, Form::of(usage.axis, slope)));
    }
    return reach;
}

class Fitter {
public:
    explicit Fitter(const Usage& usage)
        : usage_(usage), bytes_(work::bytes_of(usage.array)), granule_(usage.array.element.size),
          indices_(usage.basis == Basis::groups ? usage.launch.group.at(usage.axis) : 1),
          units_(ceiling_of(usage.launch.grid.size.at(usage.axis), indices_)) {
        if (const detail::Arrangement& own = work::arrangement_of(usage.array);
            own.image_dimensions > 0) {
            is_image_ = true;
            granule_ = std::max<Wide>(
                bytes_ / std::max<Wide>(own.image_size.at(own.image_dimensions - 1), 1), granule_);
        }
    }

    std::optional<ArrayArgument> run() {
        for (const Wide slope : slopes()) {
            const Cut plain{slope, reach_of(usage_, slope)};
            consider(plain);
            if (plain.width() > slope * std::max<Wide>(units_ / 4, 1) && !is_image_) {
                for (const Wide pitch : pitches(slope)) {
                    consider_planes(slope, pitch);
                }
            }
        }
        return std::move(best_);
    }

private:
    [[nodiscard]] std::vector<Wide> slopes() const {
        std::vector<Wide> found;
        for (const Case& access : usage_.cases) {
            const double rate = std::round(access.rates.at(usage_.axis));
            const auto slope = static_cast<Wide>(std::clamp(rate, 0.0, 1e11));
            if (slope > 0 && slope % granule_ == 0 && std::ranges::count(found, slope) == 0 &&
                found.size() < most_candidates) {
                found.push_back(slope);
            }
        }
        // Any slope suits what only one unit touches.
        if (found.empty() && usage_.is_written) {
            found.push_back(granule_ * indices_);
        }
        return found;
    }

    /// Planes lie as far apart as some loop or dimension steps, or as some two accesses do.
    [[nodiscard]] std::vector<Wide> pitches(Wide slope) const {
        const auto is_large = [&](Wide distance) { return distance > slope * (units_ / 4); };
        Wide common = 0;
        std::set<Wide> starts;
        for (const Case& access : usage_.cases) {
            for (const Term& term : access.begin.without(usage_.axis).terms) {
                common = is_large(magnitude(term.coefficient))
                             ? common_divisor(common, term.coefficient)
                             : common;
            }
            starts.insert(access.begin.constant);
        }
        std::vector<Wide> found{common};
        Wide clusters = 1;
        Wide apart = common;
        for (Wide previous = *starts.begin(); const Wide start : starts) {
            clusters += is_large(start - std::exchange(previous, start)) ? 1 : 0;
            apart = common_divisor(apart, start - *starts.begin());
        }
        found.insert(found.end(), {apart, bytes_ / clusters, slope * units_});
        std::vector<Wide> distinct;
        for (const Wide pitch : found) {
            if (is_large(pitch) && pitch % granule_ == 0 && pitch < bytes_ &&
                std::ranges::count(distinct, pitch) == 0) {
                distinct.push_back(pitch);
            }
        }
        return distinct;
    }

    void consider_planes(Wide slope, Wide pitch) {
        const Wide lowest = std::max<Wide>(reach_of(usage_, 0).low, 0);
        for (const Wide origin : std::set{lowest / pitch * pitch, lowest}) {
            if (const std::optional<Cut> cut = cut_in_planes(slope, pitch, origin)) {
                consider(*cut);
                return;
            }
        }
    }

    /// The first plane is the `pitch` bytes from `origin`.
    [[nodiscard]] std::optional<Cut> cut_in_planes(Wide slope, Wide pitch, Wide origin) const {
        Cut cut{slope, no_values, 1, pitch};
        for (const Case& access : usage_.cases) {
            Form plane = access.begin.without(usage_.axis).divided_by(pitch).first;
            plane = plane + floor_of(bytes_of(access, plane * pitch).low - origin, pitch);
            const Bounds inside = bytes_of(access, plane * pitch);
            const Bounds numbers = access.system.bounds(plane);
            if (inside.high >= origin + pitch || (numbers.low < 0 && inside.high >= pitch)) {
                return std::nullopt;
            }
            // A valid kernel touches no plane past the array's end.
            cut.planes =
                std::max(cut.planes, std::min(numbers.high, (bytes_ - 1 - inside.low) / pitch) + 1);
            cut.last = std::max(cut.last, inside.high);
            cut.reach =
                hull(cut.reach, bytes_of(access, (plane * pitch) + Form::of(usage_.axis, slope)));
        }
        const bool is_affordable =
            cut.planes <= tuning::few_planes ||
            (cut.planes <= tuning::most_planes && slope * units_ >= tuning::narrowest_plane);
        return cut.planes > 1 && is_affordable ? std::optional(cut) : std::nullopt;
    }

    /// Where unit 0's own bytes start.
    [[nodiscard]] Wide start_of(const Cut& cut) const {
        const Wide low = cut.reach.low;
        const Wide latest = cut.reach.high + 1 - cut.slope;
        if (cut.width() > cut.slope) {
            return floor_of(std::clamp<Wide>(0, low, latest), granule_) * granule_;
        }
        const Wide aligned = floor_of(low, cut.slope) * cut.slope;
        return aligned >= latest ? aligned : floor_of(low, granule_) * granule_;
    }

    void consider(const Cut& cut) {
        const Wide typical = std::max<Wide>(units_ / tuning::typical_chunks, 1);
        if (cut.reach.empty() || cut.width() > bytes_ + cut.slope) {
            return;
        }
        const Wide moved =
            cut.planes * ((cut.slope * (typical - 1)) + std::max(cut.width(), cut.slope));
        const Wide start = start_of(cut);
        const bool per_group = cut.slope % (indices_ * granule_) != 0;
        const Wide stride = per_group ? cut.slope : cut.slope / indices_;
        const Wide before = ceiling_of(std::max<Wide>(start - cut.reach.low, 0), stride);
        const Wide after =
            ceiling_of(std::max<Wide>(cut.reach.high + 1 - start - cut.slope, 0), stride);
        // Slices count from index 0, and not from the range's offset.
        const Wide shift =
            start - (per_group ? 0 : stride * usage_.launch.grid.offset.at(usage_.axis));
        const Wide room = bytes_ - ((cut.planes - 1) * cut.pitch);
        const bool has_halo = before > 0 || after > 0;
        if ((best_ && moved >= least_moved_) || shift >= room || -shift > Wide{work::far} ||
            (has_halo && (usage_.is_written || moved > bytes_ / 4 * 3)) ||
            (cut.planes > 1 && (shift < 0 || cut.last >= shift + cut.pitch))) {
            return;
        }
        const Wide element = usage_.array.element.size;
        const auto elements = [&](Wide bytes) {
            return static_cast<std::uint64_t>(bytes / element);
        };
        least_moved_ = moved;
        best_ = usage_.array;
        best_->stride = elements(stride);
        best_->per_group = per_group;
        best_->halo_before = static_cast<std::uint64_t>(before);
        best_->halo_after = static_cast<std::uint64_t>(after);
        if (shift != 0 || cut.planes > 1) {
            detail::Arrangement& own = detail::rearrange(*best_);
            (shift > 0 ? own.shift : own.skip) = elements(magnitude(shift));
            own.planes = static_cast<std::uint64_t>(cut.planes);
            own.pitch = elements(cut.pitch);
            own.has_short_plane = cut.planes > 1 && cut.last >= room;
        }
    }

    const Usage& usage_;
    Wide bytes_;
    /// Slices start and end at its multiples.
    Wide granule_;
    /// In a unit.
    Wide indices_;
    Wide units_;
    bool is_image_ = false;

    std::optional<ArrayArgument> best_;
    Wide least_moved_ = 0;
};

/// Nothing unless the case lies between two neighbouring offsets, of which the first is its unit's.
std::optional<RaggedRows> rows_of(const Usage& usage, const Case& access, std::uint32_t offsets) {
    const Wide element = usage.array.element.size;
    const bool per_group = usage.basis == Basis::groups;
    for (const Load& start : access.loads) {
        const Wide size = start.bits / 8;
        const Wide scale = access.begin.coefficient_of(start.symbol);
        const Form first = start.offset - Form::of(usage.axis, size) -
                           (per_group ? 0 : size * usage.launch.grid.offset.at(usage.axis));
        if (start.argument != offsets || scale <= 0 || scale % element != 0 ||
            !first.terms.empty() || first.constant < 0 || first.constant % size != 0 ||
            bytes_of(access, Form::of(start.symbol, scale)).low < 0) {
            continue;
        }
        for (const Load& end : access.loads) {
            if (end.argument == offsets && end.bits == start.bits &&
                end.offset == start.offset + size &&
                bytes_of(access, Form::of(end.symbol, scale)).high < 0) {
                return RaggedRows{offsets, static_cast<std::uint64_t>(size),
                                  static_cast<std::uint64_t>(first.constant / size),
                                  static_cast<std::uint64_t>(scale / element), per_group};
            }
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<ArrayArgument> fit(const Usage& usage) {
    return Fitter(usage).run();
}

bool stays_inside(const Usage& usage, const region::Slicing& slicing) {
    const Wide indices = usage.basis == Basis::groups ? usage.launch.group.at(usage.axis) : 1;
    if (slicing.block != 1 || slicing.block_bytes > largest_coefficient / indices) {
        return slicing.block == 0;
    }
    const Wide slope = slicing.block_bytes * indices;
    const Wide start = Wide{slicing.first} * slicing.block_bytes;
    return Bounds{start, start + slope - 1}.contains(reach_of(usage, slope));
}

std::optional<RaggedRows> fit_rows(const Usage& usage, std::uint32_t offsets) {
    std::optional<RaggedRows> found;
    for (const Case& access : usage.cases) {
        const std::optional<RaggedRows> own = rows_of(usage, access, offsets);
        if (!own || (found && found != own)) {
            return std::nullopt;
        }
        found = own;
    }
    return found;
}

} // namespace clsched::inference
