// Each number ends in a space, and each list or text starts with its length. JSON is slower to
// read, and its library's destructors end the process if memory runs short.

#include "summary/summary.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <stdexcept>
#include <tuple>

namespace clsched::summary {
namespace {

template <class T, class U>
concept Is = std::same_as<std::remove_const_t<T>, U>;

auto members_of(Is<Node> auto& x) {
    return std::tie(x.op, x.bits, x.value, x.operands, x.place);
}

auto members_of(Is<Access> auto& x) {
    return std::tie(x.parameter, x.reads, x.writes, x.synchronises, x.is_doubtful, x.combine,
                    x.offset, x.size, x.guard, x.trigger, x.place);
}

auto members_of(Is<Parameter> auto& x) {
    return std::tie(x.name, x.kind, x.is_const, x.size, x.lane_size, x.lanes);
}

auto members_of(Is<Kernel> auto& x) {
    return std::tie(x.parameters, x.required_group[0], x.required_group[1], x.required_group[2],
                    x.nodes, x.loops, x.accesses, x.places, x.assembly);
}

template <class T>
void put(const T& value, std::string& text) {
    if constexpr (std::is_scalar_v<T>) {
        text += std::to_string(static_cast<std::int64_t>(value)) + ' ';
    } else if constexpr (std::same_as<T, std::string>) {
        put(value.size(), text);
        std::ranges::replace_copy(value, std::back_inserter(text), '\n', ' ');
    } else if constexpr (std::ranges::range<T>) {
        put(value.size(), text);
        for (const auto& element : value) {
            put(element, text);
        }
    } else {
        std::apply([&](const auto&... members) { (put(members, text), ...); }, members_of(value));
    }
}

void expect(bool holds) {
    if (!holds) {
        throw std::invalid_argument("this is no summary");
    }
}

template <class T>
void take(T& value, std::string_view& text) {
    if constexpr (std::is_scalar_v<T>) {
        std::int64_t number = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        text.remove_prefix(static_cast<std::size_t>(end - text.data()));
        expect(error == std::errc() && text.starts_with(' '));
        text.remove_prefix(1);
        value = static_cast<T>(number);
    } else if constexpr (std::ranges::range<T>) {
        std::size_t count = 0;
        take(count, text);
        expect(count <= text.size());
        if constexpr (std::same_as<T, std::string>) {
            value = text.substr(0, count);
            text.remove_prefix(count);
        } else {
            value.resize(count);
            for (auto& element : value) {
                take(element, text);
            }
        }
    } else {
        std::apply([&](auto&... members) { (take(members, text), ...); }, members_of(value));
    }
}

} // namespace

std::string to_text(const Kernel& kernel) {
    std::string text;
    put(kernel, text);
    return text;
}

Kernel from_text(std::string_view text) {
    Kernel kernel;
    take(kernel, text);
    expect(text.empty());
    return kernel;
}

std::string last_line() {
    return "clsched-summary " + std::to_string(format_version) + '\n';
}

} // namespace clsched::summary
