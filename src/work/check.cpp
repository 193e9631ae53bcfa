#include "work/check.hpp"

#include "work/element_layout.hpp"
#include "work/merging.hpp"
#include "work/reduction_check.hpp"

#include <clsched/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace clsched::work {
namespace {

using Bytes = std::vector<std::byte>;
/// The contents of every array of the work.
using Contents = std::vector<Bytes>;

/// Added after each array, to catch an access just past its end.
constexpr std::uint64_t margin = 4 * kib;

/// Rounding that varies at random survives this many pairs of runs once in 4^10 times, at worst.
constexpr int confirmations = 10;

/// Elements of 0 and of 1: whatever the real data is, it differs from one of them, and a kernel
/// that takes either for an index stays in bounds.
enum class Filler : std::uint8_t { zeros, ones };

/// Untyped bytes most often stand for numbers of four, which four ones would make huge.
std::size_t filler_size(const detail::Element& element) {
    return is_plain_bytes(element) ? 4 : element.size;
}

void fill(Bytes& bytes, Interval where, const detail::Element& element, Filler filler) {
    Bytes one(filler_size(element));
    const auto put = [&](auto value) { std::memcpy(one.data(), &value, sizeof(value)); };
    const bool complex = element.category == Category::complex;
    const std::size_t real_size =
        complex || element.category == Category::real ? element.size / (complex ? 2 : 1) : 0;
    if (real_size == sizeof(float)) {
        put(1.0F);
    } else if (real_size == sizeof(double)) {
        put(1.0);
    } else {
        const std::size_t step = element.category == Category::record ? 4 : one.size();
        for (std::size_t at = 0; at < one.size(); at += step) {
            one[at] = std::byte{1};
        }
    }
    for (std::uint64_t at = where.begin; at < where.end; ++at) {
        bytes[at] = filler == Filler::ones ? one[at % one.size()] : std::byte{0};
    }
}

std::optional<std::uint64_t> first_difference(const Bytes& a, const Bytes& b, Interval where) {
    const std::byte* end = a.data() + where.end;
    const std::byte* found =
        std::mismatch(a.data() + where.begin, end, b.data() + where.begin).first;
    return found == end ? std::nullopt
                        : std::optional(static_cast<std::uint64_t>(found - a.data()));
}

std::optional<std::uint64_t> first_difference(const Bytes& a, const Bytes& b,
                                              const region::Rect& where) {
    for (const region::Region& row : where) {
        if (const auto at = first_difference(a, b, Interval{row.begin, row.end})) {
            return at;
        }
    }
    return std::nullopt;
}

/// The rest of an array of `size` bytes.
std::vector<Interval> outside(const region::Rect& rect, std::uint64_t size) {
    std::vector<Interval> gaps{{0, size}};
    for (const region::Region& row : rect) {
        gaps.back().end = row.begin;
        gaps.push_back({row.end, size});
    }
    return gaps;
}

class Checker {
public:
    Checker(ActiveTask& active, const Runner& run)
        : active_(active), task_(active.task), run_(run) {
        for (const Array& array : task_.arrays) {
            Bytes& bytes = initial_.emplace_back(
                array.bytes() + (array.constant || array.bytes() == 0 ? 0 : margin));
            // Its elements come in no fixed order, so only its counter can be compared.
            if (array.is_appended()) {
                unsteady_.insert(initial_.size() - 1);
            }
            if (array.reduction) {
                array.fill_with_identity({0, array.bytes()}, bytes.data());
            } else if (array.has_input()) {
                copy_from_host(array, bytes);
            }
        }
    }

    void check() {
        const Contents whole = run(task_.indices, initial_);
        find_unsteady(task_.indices, initial_, whole);
        // Chunks first: a kernel that writes one element too far also leaves one unwritten, and
        // the first is the cause.
        for (const Interval chunk : chunks()) {
            check_chunk(chunk, whole);
        }
        check_written(whole);
        check_shared(whole);
        check_appends(whole);
        check_reductions();
    }

private:
    void copy_from_host(const Array& array, Bytes& bytes) const {
        for (std::uint64_t at = 0; at < array.bytes(); at += mib) {
            active_.gate.pass([&] {
                std::memcpy(&bytes[at], array.host + at, std::min(mib, array.bytes() - at));
            });
        }
    }

    [[nodiscard]] Contents run(Interval indices, Contents contents) const {
        if (active_.gate.closed()) {
            throw Error(errc::cancelled, "the job has ended");
        }
        BoundTask launch = task_;
        launch.indices = indices;
        launch.grain = indices.size();
        launch.cuts = nullptr;
        for (ImageUse& use : launch.images) {
            use.loads = true;
        }
        for (std::size_t i = 0; i < contents.size(); ++i) {
            Array copy;
            copy.host = contents[i].data();
            copy.constant = launch.arrays[i].constant;
            copy.access = {region::in_user_memory(copy.host, contents[i].size()),
                           {},
                           true,
                           copy.constant ? region::Writes::none : region::Writes::all};
            launch.arrays[i] = copy;
        }
        run_(std::move(launch));
        return contents;
    }

    /// Cut unevenly, so that the cuts do not all fall on some period of the kernel's.
    [[nodiscard]] std::vector<Interval> chunks() const {
        const std::uint64_t units = task_.units();
        const std::set<std::uint64_t> cuts{1,         units / 7, units / 2, (units / 3 * 2) + 1,
                                           units - 1, units};
        std::vector<Interval> chunks;
        std::uint64_t begin = 0;
        for (const std::uint64_t cut : cuts) {
            if (cut > begin && cut <= units) {
                chunks.push_back(task_.indices_of({{}, std::exchange(begin, cut), cut}));
            }
        }
        return chunks;
    }

    /// Results that differ between two equal runs, as sums by atomics do, prove nothing.
    void find_unsteady(Interval indices, const Contents& before, const Contents& after) {
        const Contents again = run(indices, before);
        for (std::size_t i = 0; i < again.size(); ++i) {
            if (again[i] != after[i]) {
                unsteady_.insert(i);
            }
        }
    }

    [[noreturn]] void blame(std::size_t array, const std::string& problem) const {
        throw Error(errc::invalid_argument,
                    task_.describe(task_.arrays[array].first_use) + ": " + problem);
    }

    [[nodiscard]] std::string describe(std::size_t array, Interval chunk) const {
        const Array& own = task_.arrays[array];
        const region::Rect slice = own.access.rect(chunk);
        return fmt::format("its slice, which for indices [{}, {}) is elements [{}, {}){}",
                           chunk.begin, chunk.end, slice.first.begin / own.element.size,
                           slice.first.end / own.element.size,
                           slice.rows > 1 ? " of each plane" : "");
    }

    /// `only` limits it to one array.
    [[nodiscard]] Contents with_outside(Interval chunk, Filler filler,
                                        std::optional<std::size_t> only) const {
        Contents contents = initial_;
        for (std::size_t i = 0; i < contents.size(); ++i) {
            const Array& array = task_.arrays[i];
            if (only.value_or(i) == i) {
                for (const Interval gap : outside(array.access.rect(chunk), contents[i].size())) {
                    fill(contents[i], gap, array.element, filler);
                }
            }
        }
        return contents;
    }

    /// The first output whose slice differs.
    [[nodiscard]] std::optional<std::size_t> differing(const Contents& a, const Contents& b,
                                                       Interval chunk) const {
        for (std::size_t i = 0; i < a.size(); ++i) {
            if (task_.arrays[i].has_output() && !unsteady_.contains(i) &&
                first_difference(a[i], b[i], task_.arrays[i].access.rect(chunk))) {
                return i;
            }
        }
        return std::nullopt;
    }

    /// The first output that changes when the run that gave `clean` starts from `before` instead.
    /// A sum by atomics may round differently only now and then, so both of its results must recur.
    std::optional<std::size_t> affected(Interval chunk, const Contents& clean,
                                        const Contents& before, const Contents& after) {
        std::optional<std::size_t> found = differing(clean, after, chunk);
        for (int i = 0; i < confirmations && found && task_.arrays[*found].reduction; ++i) {
            find_unsteady(chunk, initial_, clean);
            find_unsteady(chunk, before, after);
            found = differing(clean, after, chunk);
        }
        return found;
    }

    void check_writes(Interval chunk, const Contents& before, const Contents& after) const {
        for (std::size_t i = 0; i < before.size(); ++i) {
            const Array& array = task_.arrays[i];
            if (array.has_input() && !array.has_output() && before[i] != after[i]) {
                blame(i, "the kernel writes to it, but it was passed as read-only; pass inout(x) "
                         "if each index "
                         "writes only its own slice, reduction(x, ...) if they all add to it, or "
                         "shared(x) if they write anywhere");
            }
            for (const Interval gap : outside(array.access.rect(chunk), before[i].size())) {
                if (const auto at = first_difference(before[i], after[i], gap)) {
                    blame(i,
                          fmt::format(
                              "element {} is written outside {}; correct its .stride(k) "
                              "or .per_group(k) if each index "
                              "has elements of its own, pass reduction(x, ...) if they "
                              "all add to it, shared(x) if they write anywhere, or else use submit",
                              *at / array.element.size, describe(i, chunk)));
                }
            }
        }
    }

    void check_chunk(Interval chunk, const Contents& whole) {
        const Contents clean = run(chunk, initial_);
        for (const Filler filler : {Filler::zeros, Filler::ones}) {
            const Contents before = with_outside(chunk, filler, std::nullopt);
            const Contents after = run(chunk, before);
            check_writes(chunk, before, after);
            if (differing(clean, after, chunk)) {
                find_unsteady(chunk, initial_, clean);
            }
            for (std::size_t i = 0; i < before.size() && differing(clean, after, chunk); ++i) {
                const Contents altered = with_outside(chunk, filler, i);
                if (affected(chunk, clean, altered, run(chunk, altered))) {
                    blame(i, fmt::format(
                                 "it is read outside {}; {}", describe(i, chunk),
                                 task_.arrays[i].has_output() || task_.arrays[i].host == nullptr
                                     ? "correct its .stride(k), or since it is also written, use "
                                       "submit or write to a separate array"
                                     : "add .halo(k), correct its .stride(k), or pass whole(x)"));
                }
            }
        }
        for (std::size_t i = 0; i < clean.size(); ++i) {
            const Array& array = task_.arrays[i];
            if (array.reduction) {
                parts_[i].push_back(clean[i]);
            }
            if (array.is_shared()) {
                Bytes& merged = merged_.try_emplace(i, initial_[i]).first->second;
                for (std::size_t at = 0; at < merged.size(); ++at) {
                    merged[at] = clean[i][at] != initial_[i][at] ? clean[i][at] : merged[at];
                }
            }
            if (array.has_output() && !array.is_merged() && !unsteady_.contains(i) &&
                first_difference(clean[i], whole[i], array.access.rect(chunk))) {
                split_differs_ = split_differs_.value_or(i);
            }
        }
    }

    void check_covered(std::size_t i, const region::Region& covered, const Bytes& from_zeros,
                       const Bytes& ones, const Bytes& from_ones) const {
        const Array& array = task_.arrays[i];
        const std::uint64_t step =
            std::max<std::uint64_t>(filler_size(array.element), array.padded_size);
        for (std::uint64_t at = covered.begin; at < covered.end; at += step) {
            const Interval element{at, std::min(at + step, covered.end)};
            if (!first_difference(from_zeros, initial_[i], element) &&
                !first_difference(from_ones, ones, element) &&
                first_difference(initial_[i], ones, element)) {
                blame(i, fmt::format("element {} is left unwritten, so its value would be "
                                     "unspecified; write it, or pass inout(x)",
                                     at / array.element.size));
            }
        }
    }

    void check_shared(const Contents& whole) const {
        for (const auto& [i, merged] : merged_) {
            const auto at =
                first_difference(merged, whole[i], Interval{0, task_.arrays[i].bytes()});
            if (at && !unsteady_.contains(i)) {
                blame(i, fmt::format("element {} differs between a split run and a whole one, so "
                                     "work-groups communicate through it; pass reduction(x, ...) "
                                     "if they add to it, or else use submit",
                                     *at / task_.arrays[i].element.size));
            }
        }
    }

    void check_appends(const Contents& whole) const {
        for (std::size_t i = 0; i < whole.size(); ++i) {
            const Array& array = task_.arrays[i];
            if (!array.is_appended()) {
                continue;
            }
            const std::uint64_t count = read_count(
                std::span(whole[array.counter]).first(task_.arrays[array.counter].bytes()));
            const Interval rest{product_up_to(count, array.appended_bytes, array.bytes()),
                                array.bytes()};
            if (const auto at = first_difference(initial_[i], whole[i], rest)) {
                blame(i, fmt::format("element {} is written although its counter ends at {}; give "
                                     ".stride(k) if the kernel writes k elements for each count",
                                     *at / array.element.size, count));
            }
        }
    }

    void check_written(const Contents& from_zeros) {
        Contents ones = initial_;
        for (std::size_t i = 0; i < ones.size(); ++i) {
            if (!task_.arrays[i].has_input()) {
                fill(ones[i], {0, task_.arrays[i].bytes()}, task_.arrays[i].element, Filler::ones);
            }
        }
        const Contents from_ones = ones == initial_ ? from_zeros : run(task_.indices, ones);
        for (std::size_t i = 0; i < ones.size(); ++i) {
            const Array& array = task_.arrays[i];
            if (array.has_output() && !array.has_input() && !array.is_appended()) {
                for (const region::Region& covered : array.access.rect(task_.indices)) {
                    check_covered(i, covered, from_zeros[i], ones[i], from_ones[i]);
                }
            }
        }
        // A struct's padding is never written, so only numbers can be compared.
        const std::optional<std::size_t> changed =
            affected(task_.indices, from_zeros, ones, from_ones);
        if (changed && task_.arrays[*changed].element.category != Category::record &&
            task_.arrays[*changed].padded_size == 0) {
            blame(*changed, "its result depends on an out or scratch array that is read before it "
                            "is written; pass inout(x), or write it first");
        }
        if (split_differs_) {
            blame(*split_differs_, "its result differs between a split run and a whole one, so "
                                   "work-groups depend on each other; use submit");
        }
    }

    /// A wrong one may change a large sum by less than its rounding could.
    void check_identity(std::size_t i) const {
        const Array& array = task_.arrays[i];
        Bytes twice = initial_[i];
        array.reducer->combine(twice.data(), initial_[i].data(),
                               array.bytes() / array.element.size);
        if (changed_by_splitting(array, 0, {initial_[i], initial_[i], twice, {}})) {
            blame(i, "its identity changes when it is combined with itself; give the operation's "
                     "identity, such as 0 for a sum and 1 for a product");
        }
    }

    void check_reductions() {
        if (parts_.empty()) {
            return;
        }
        Contents start = initial_;
        for (const auto& [i, parts] : parts_) {
            copy_from_host(task_.arrays[i], start[i]);
        }
        const Contents whole = run(task_.indices, start);
        const Contents again = run(task_.indices, start);
        for (const auto& [i, parts] : parts_) {
            const Array& array = task_.arrays[i];
            check_identity(i);
            for (const Bytes& part : parts) {
                array.reducer->combine(start[i].data(), part.data(),
                                       array.bytes() / array.element.size);
            }
            if (const auto element = changed_by_splitting(
                    array, task_.items_in(task_.indices),
                    {whole[i], again[i], start[i], {parts.begin(), parts.end()}})) {
                blame(i, fmt::format("element {} differs between a split run and a whole one; give "
                                     "the reduction the operation "
                                     "that the kernel applies to it, and that operation's "
                                     "identity, or if the kernel assigns to "
                                     "it or uses its values, pass inout(x) to submit",
                                     *element));
            }
        }
    }

    ActiveTask& active_;
    const BoundTask& task_;
    const Runner& run_;
    Contents initial_;
    /// What each chunk gave each reduction.
    std::map<std::size_t, std::vector<Bytes>> parts_;
    /// Each shared array with the changes of the chunks so far.
    std::map<std::size_t, Bytes> merged_;
    std::set<std::size_t> unsteady_;
    std::optional<std::size_t> split_differs_;
};

} // namespace

void check(ActiveTask& active, const Runner& run) {
    Checker(active, run).check();
}

} // namespace clsched::work
