#include "inference/linear.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace clsched::inference {
namespace {

/// Leaving a constraint out only widens the result, so these limits are safe.
constexpr Wide largest_constant = Wide{1} << 84U;
constexpr std::size_t most_rows = 128;
constexpr SymbolId objective = UINT32_MAX;

/// Rounding the constant down is what makes use of the symbols' being integers.
void reduce(Form& row) {
    Wide divisor = 0;
    for (const Term& term : row.terms) {
        divisor = common_divisor(divisor, term.coefficient);
    }
    if (divisor > 1) {
        for (Term& term : row.terms) {
            term.coefficient /= divisor;
        }
        row.constant = floor_of(row.constant, divisor);
    }
}

void add_row(std::vector<Form>& rows, Form row) {
    reduce(row);
    const auto is_large = [](const Term& term) {
        return magnitude(term.coefficient) > largest_coefficient;
    };
    if (magnitude(row.constant) > largest_constant || std::ranges::any_of(row.terms, is_large)) {
        return;
    }
    const auto same = std::ranges::find(rows, row.terms, &Form::terms);
    if (same != rows.end()) {
        same->constant = std::min(same->constant, row.constant);
    } else if (rows.size() < most_rows) {
        rows.push_back(std::move(row));
    }
}

/// The symbol whose elimination makes the fewest rows.
std::optional<SymbolId> next_to_eliminate(const std::vector<Form>& rows) {
    std::map<SymbolId, std::array<int, 2>> signs;
    for (const Form& row : rows) {
        for (const Term& term : row.terms) {
            ++signs[term.symbol].at(term.coefficient > 0 ? 1 : 0);
        }
    }
    signs.erase(objective);
    const auto best = std::ranges::min_element(
        signs, {}, [](const auto& entry) { return entry.second[0] * entry.second[1]; });
    return best == signs.end() ? std::nullopt : std::optional(best->first);
}

/// Fourier-Motzkin elimination of every symbol but the objective.
Bounds project(std::vector<Form> rows, Bounds known) {
    while (const std::optional<SymbolId> symbol = next_to_eliminate(rows)) {
        std::vector<Form> next;
        for (const Form& row : rows) {
            if (row.coefficient_of(*symbol) == 0) {
                next.push_back(row);
            }
        }
        for (const Form& lower : rows) {
            const Wide up = lower.coefficient_of(*symbol);
            for (std::size_t i = 0; up > 0 && i < rows.size(); ++i) {
                if (const Wide down = -rows[i].coefficient_of(*symbol); down > 0) {
                    add_row(next, (lower * down) + (rows[i] * up));
                }
            }
        }
        rows = std::move(next);
    }
    for (const Form& row : rows) {
        if (row.terms.empty() && row.constant < 0) {
            return no_values;
        }
        if (row.coefficient_of(objective) > 0) {
            known.low = std::max(known.low, -row.constant);
        } else if (!row.terms.empty()) {
            known.high = std::min(known.high, row.constant);
        }
    }
    return known;
}

} // namespace

Wide common_divisor(Wide a, Wide b) {
    while (b != 0) {
        a = std::exchange(b, a % b);
    }
    return magnitude(a);
}

Bounds Bounds::of_type(unsigned bits, bool is_signed) {
    const Wide count = Wide{1} << bits;
    return is_signed ? Bounds{-count / 2, (count / 2) - 1} : Bounds{0, count - 1};
}

Bounds hull(Bounds a, Bounds b) {
    if (a.empty() || b.empty()) {
        return a.empty() ? b : a;
    }
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Form Form::of(SymbolId symbol, Wide coefficient) {
    Form form;
    if (coefficient != 0) {
        form.terms.push_back({symbol, coefficient});
    }
    return form;
}

Wide Form::coefficient_of(SymbolId symbol) const {
    const auto found = std::ranges::find(terms, symbol, &Term::symbol);
    return found == terms.end() ? 0 : found->coefficient;
}

Form Form::without(SymbolId symbol) const {
    return *this - of(symbol, coefficient_of(symbol));
}

Wide Form::divisor() const {
    Wide found = constant;
    for (const Term& term : terms) {
        found = common_divisor(found, term.coefficient);
    }
    return found;
}

std::pair<Form, Form> Form::divided_by(Wide divisor) const {
    std::pair<Form, Form> parts{0, constant};
    for (const Term& term : terms) {
        if (term.coefficient % divisor == 0) {
            parts.first.terms.push_back({term.symbol, term.coefficient / divisor});
        } else {
            parts.second.terms.push_back(term);
        }
    }
    return parts;
}

Form operator+(const Form& a, const Form& b) {
    Form sum(a.constant + b.constant);
    auto other = b.terms.begin();
    for (Term term : a.terms) {
        for (; other != b.terms.end() && other->symbol < term.symbol; ++other) {
            sum.terms.push_back(*other);
        }
        if (other != b.terms.end() && other->symbol == term.symbol) {
            term.coefficient += (other++)->coefficient;
        }
        if (term.coefficient != 0) {
            sum.terms.push_back(term);
        }
    }
    sum.terms.insert(sum.terms.end(), other, b.terms.end());
    return sum;
}

Form operator*(Form a, Wide factor) {
    if (factor == 0) {
        return {};
    }
    for (Term& term : a.terms) {
        term.coefficient *= factor;
    }
    a.constant *= factor;
    return a;
}

SymbolId System::add_symbol(Bounds bounds) {
    symbols_.push_back(bounds);
    return static_cast<SymbolId>(symbols_.size() - 1);
}

std::optional<Form> System::require(Form not_negative) {
    if (rough_bounds(not_negative).low >= 0) {
        return std::nullopt;
    }
    reduce(not_negative);
    if (not_negative.terms.size() != 1) {
        return constraints_.emplace_back(std::move(not_negative));
    }
    const Term term = not_negative.terms.front();
    Bounds& own = symbols_[term.symbol];
    if (term.coefficient > 0) {
        own.low = -not_negative.constant;
    } else {
        own.high = not_negative.constant;
    }
    return std::nullopt;
}

Bounds System::rough_bounds(const Form& form) const {
    Bounds sum{form.constant, form.constant};
    for (const auto& [symbol, coefficient] : form.terms) {
        const Bounds own = symbols_[symbol];
        sum.low += coefficient * (coefficient > 0 ? own.low : own.high);
        sum.high += coefficient * (coefficient > 0 ? own.high : own.low);
    }
    return sum;
}

/// Symbols that no chain of constraints links are bounded apart, which is far quicker.
Bounds System::bounds(const Form& form) const {
    if (constraints_.empty()) {
        return rough_bounds(form);
    }
    boost::container::small_vector<SymbolId, 16> groups(symbols_.size());
    std::ranges::generate(groups, [next = SymbolId{0}]() mutable { return next++; });
    for (const Form& constraint : constraints_) {
        for (const Term& term : constraint.terms) {
            std::ranges::replace(groups, SymbolId{groups[term.symbol]},
                                 SymbolId{groups[constraint.terms.front().symbol]});
        }
    }
    std::map<SymbolId, Form> parts;
    for (const Term& term : form.terms) {
        parts[groups[term.symbol]].terms.push_back(term);
    }
    Bounds sum{form.constant, form.constant};
    for (auto& [group, part] : parts) {
        std::vector<Form> rows;
        for (const Form& constraint : constraints_) {
            if (!constraint.terms.empty() && groups[constraint.terms.front().symbol] == group) {
                add_row(rows, constraint);
            }
        }
        const Wide scale = part.terms.front().coefficient;
        reduce(part);
        Bounds own = rough_bounds(part);
        if (!rows.empty()) {
            add_row(rows, part - Form::of(objective));
            add_row(rows, Form::of(objective) - part);
            for (SymbolId symbol = 0; symbol < groups.size(); ++symbol) {
                if (groups[symbol] == group) {
                    add_row(rows, Form::of(symbol) - symbols_[symbol].low);
                    add_row(rows, symbols_[symbol].high - Form::of(symbol));
                }
            }
            own = project(std::move(rows), own);
        }
        if (own.empty()) {
            return no_values;
        }
        sum.low += own.low * (scale / part.terms.front().coefficient);
        sum.high += own.high * (scale / part.terms.front().coefficient);
    }
    return sum;
}

} // namespace clsched::inference
