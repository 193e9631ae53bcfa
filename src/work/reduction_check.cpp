#include "work/reduction_check.hpp"

#include "work/element_layout.hpp"
#include "work/numbers.hpp"

#include <algorithm>
#include <cmath>

namespace clsched::work {
namespace {

using Values = ReductionResults::Values;
using detail::Field;

/// One number of each of an array's elements.
class Column {
public:
    Column(const Array& array, const Field& field, std::size_t lane)
        : field_(field), first_(field.offset + (lane * field.size)), step_(array.element.size),
          count_(array.bytes() / step_) {}

    [[nodiscard]] std::vector<Number> in(Values bytes) const {
        std::vector<Number> numbers(count_);
        for (std::size_t i = 0; i < count_; ++i) {
            numbers[i] = load_number(field_, &bytes[first_ + (i * step_)]);
        }
        return numbers;
    }

private:
    Field field_;
    std::size_t first_;
    std::size_t step_;
    std::size_t count_;
};

std::optional<std::uint64_t> compare_integers(const Column& column,
                                              const ReductionResults& results) {
    std::vector<Number> whole = column.in(results.whole);
    std::vector<Number> again = column.in(results.again);
    std::vector<Number> split = column.in(results.split);
    const auto first =
        static_cast<std::uint64_t>(std::ranges::mismatch(whole, split).in1 - whole.begin());
    // Places that are handed out by an atomic counter come in any order, but their values must not
    // change. Results that change even so, from one whole run to the next, prove nothing.
    if (whole != again) {
        for (std::vector<Number>* numbers : {&whole, &again, &split}) {
            std::ranges::sort(*numbers);
        }
    }
    return whole == again && whole != split ? std::optional(first) : std::nullopt;
}

std::optional<std::uint64_t> compare_reals(const Column& column, std::size_t size,
                                           std::uint64_t items, const ReductionResults& results) {
    const auto reals = [&](Values bytes) {
        std::vector<double> values;
        for (const Number& number : column.in(bytes)) {
            values.push_back(std::visit([](auto own) { return static_cast<double>(own); }, number));
        }
        return values;
    };
    const std::vector<double> whole = reals(results.whole);
    const std::vector<double> again = reals(results.again);
    const std::vector<double> split = reals(results.split);
    // Terms may cancel, so an error is measured against their size rather than the sum's.
    std::vector<double> scale(whole.size());
    double largest = 0;
    for (const Values part : results.parts) {
        const std::vector<double> values = reals(part);
        for (std::size_t i = 0; i < scale.size(); ++i) {
            // A minimum's identity is no term.
            scale[i] += std::abs(values[i]) < 1e30 ? std::abs(values[i]) : 0;
            largest = std::max(largest, scale[i]);
        }
    }
    // Each addition may be out by half a unit in the last place.
    const double narrow = size == sizeof(float) ? 0x1p-24 : 0x1p-11;
    const double rounding = size >= sizeof(double) ? 0x1p-53 : narrow;
    const double tolerance = std::min(rounding * (static_cast<double>(items) + 1024), 0.25);
    for (std::size_t i = 0; i < whole.size(); ++i) {
        const double own = std::isfinite(whole[i]) ? std::abs(whole[i]) : 0;
        const double noise = whole[i] == again[i] ? 0 : 8 * std::abs(whole[i] - again[i]);
        const double allowed = (tolerance * std::max({own, scale[i], largest / 1000})) + noise;
        if (std::isnan(whole[i]) != std::isnan(split[i]) ||
            std::abs(whole[i] - split[i]) > allowed) {
            return i;
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<std::uint64_t> changed_by_splitting(const Array& array, std::uint64_t items,
                                                  const ReductionResults& results) {
    for (const Field& field : fields_of(array.element)) {
        for (std::size_t lane = 0; lane < field.count && field.category != Category::raw_byte;
             ++lane) {
            const Column column(array, field, lane);
            if (const auto element = field.category == Category::real
                                         ? compare_reals(column, field.size, items, results)
                                         : compare_integers(column, results)) {
                return element;
            }
        }
    }
    return std::nullopt;
}

} // namespace clsched::work
