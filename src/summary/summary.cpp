#include "summary/summary.hpp"

#include <nlohmann/json.hpp>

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
    return std::tie(x.name, x.kind, x.size, x.lane_size, x.lanes);
}

auto members_of(Is<Kernel> auto& x) {
    return std::tie(x.parameters, x.required_group, x.nodes, x.loops, x.accesses, x.places,
                    x.assembly);
}

template <class T>
concept Record = Is<T, Node> || Is<T, Access> || Is<T, Parameter> || Is<T, Kernel>;

} // namespace

// The JSON library finds these by their arguments' namespace.
// NOLINTBEGIN(misc-use-internal-linkage)

template <Record T>
void to_json(nlohmann::json& json, const T& record) {
    json = nlohmann::json::array();
    std::apply([&](const auto&... members) { (json.emplace_back(members), ...); },
               members_of(record));
}

template <Record T>
void from_json(const nlohmann::json& json, T& record) {
    std::size_t next = 0;
    std::apply([&](auto&... members) { (json.at(next++).get_to(members), ...); },
               members_of(record));
}

// NOLINTEND(misc-use-internal-linkage)

std::string to_text(const Kernel& kernel) {
    // A file's name need not be UTF-8.
    return nlohmann::json(kernel).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Kernel from_text(std::string_view text) {
    return nlohmann::json::parse(text).get<Kernel>();
}

std::string last_line() {
    return "clsched-summary " + std::to_string(format_version) + '\n';
}

} // namespace clsched::summary
