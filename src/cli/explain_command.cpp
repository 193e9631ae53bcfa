#include "cli/explain_command.hpp"

#include "device/driver/selection.hpp"
#include "inference/analyser.hpp"
#include "inference/analyses.hpp"
#include "inference/choosing.hpp"
#include "runtime/configuration.hpp"
#include "work/source_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

// NOLINTBEGIN(misc-no-recursion): expressions nest.

namespace clsched::cli {
namespace {

using summary::Cause;
using summary::NodeId;
using summary::Op;
using Kind = summary::Parameter::Kind;

constexpr std::size_t longest_expression = 72;
constexpr std::size_t most_addresses_shown = 3;

/// Reads a kernel's addresses with no call at hand.
class Reader {
public:
    explicit Reader(const summary::Kernel& kernel) : kernel_(kernel) {}

    /// Such as "blur.cl:7: its index is read from memory". Empty if a call's scalars bound it.
    std::string obstacle_to(const summary::Access& access) {
        seen_.clear();
        for (std::vector<NodeId> open{access.size, access.offset}; !open.empty();) {
            const summary::Node& node = kernel_.nodes[open.back()];
            const bool is_new = seen_.insert(open.back()).second;
            open.pop_back();
            if (const std::optional<Cause> cause = is_new ? cause_in(node) : std::nullopt) {
                return fmt::format("{}: its index {}",
                                   kernel_.places[node.place != 0 ? node.place : access.place],
                                   inference::describe(*cause));
            }
            if (is_new) {
                std::ranges::copy(inputs_of(node), std::back_inserter(open));
            }
        }
        return "";
    }

    [[nodiscard]] std::string show(NodeId id) const {
        std::string text;
        append(id, false, text);
        return text.size() > longest_expression ? text.substr(0, longest_expression) + "..." : text;
    }

private:
    /// What it takes its value from. A condition only selects, so it need not be known.
    [[nodiscard]] std::vector<NodeId> inputs_of(const summary::Node& node) const {
        std::vector<NodeId> inputs;
        for (std::size_t i = 0; i < node.operands.size(); ++i) {
            if ((node.op != Op::select || i > 0) && (node.op != Op::choice || i % 2 == 1)) {
                inputs.push_back(node.operands[i]);
            }
        }
        if (node.op == Op::induction && !loop_of(node).empty()) {
            inputs.push_back(loop_of(node).front());
        }
        return inputs;
    }

    [[nodiscard]] const std::vector<NodeId>& loop_of(const summary::Node& node) const {
        return kernel_.loops[static_cast<std::size_t>(node.value)];
    }
    [[nodiscard]] const summary::Parameter& parameter_of(const summary::Node& node) const {
        return kernel_.parameters[static_cast<std::size_t>(node.value)];
    }

    std::optional<Cause> cause_in(const summary::Node& node) {
        switch (node.op) {
        case Op::unknown:
            return node.operands.empty() ? std::optional(static_cast<Cause>(node.value))
                                         : std::nullopt;
        case Op::load:
            return parameter_of(node).kind == Kind::value ? std::nullopt
                                                          : std::optional(Cause::memory);
        case Op::induction:
            return loop_of(node).empty() || varies(node.operands[1]) ? std::optional(Cause::loop)
                                                                     : std::nullopt;
        case Op::multiply:
            return varies(node.operands[0]) && varies(node.operands[1])
                       ? std::optional(Cause::operation)
                       : std::nullopt;
        default: return std::nullopt;
        }
    }

    /// Whether it may differ within one launch.
    bool varies(NodeId id) {
        const summary::Node& node = kernel_.nodes[id];
        if (const auto [entry, is_new] = varying_.try_emplace(id, true); !is_new) {
            return entry->second;
        }
        const bool is_source = node.op == Op::unknown || node.op == Op::induction ||
                               node.op == Op::shrinking || node.op == Op::global_id ||
                               node.op == Op::local_id || node.op == Op::group_id;
        return varying_[id] = is_source || std::ranges::any_of(node.operands, [&](NodeId own) {
                                  return varies(own);
                              });
    }

    void append(NodeId id, bool is_factor, std::string& text) const {
        static const std::map<Op, const char*> infixes{{Op::add, " + "},
                                                       {Op::subtract, " - "},
                                                       {Op::multiply, " * "},
                                                       {Op::divide_signed, " / "},
                                                       {Op::divide_unsigned, " / "},
                                                       {Op::remainder_signed, " % "},
                                                       {Op::remainder_unsigned, " % "},
                                                       {Op::shift_left, " << "},
                                                       {Op::shift_right_signed, " >> "},
                                                       {Op::shift_right_unsigned, " >> "},
                                                       {Op::bit_and, " & "},
                                                       {Op::bit_or, " | "},
                                                       {Op::bit_xor, " ^ "}};
        const summary::Node& node = kernel_.nodes[id];
        if (text.size() > longest_expression) {
            return;
        }
        const auto infix = infixes.find(node.op);
        const std::vector<NodeId> inputs = inputs_of(node);
        if (infix != infixes.end() || node.op == Op::induction) {
            const bool is_sum = node.op == Op::add || node.op == Op::induction;
            text += is_factor && node.op != Op::multiply ? "(" : "";
            append(inputs[0], !is_sum && node.op != Op::subtract, text);
            text += node.op == Op::induction ? fmt::format(" + pass{} * ", node.value + 1)
                                             : infix->second;
            append(inputs[1], node.op != Op::add, text);
            text += is_factor && node.op != Op::multiply ? ")" : "";
        } else if (node.op == Op::select || node.op == Op::choice) {
            for (std::size_t i = 0; i < inputs.size(); ++i) {
                text += i == 0 ? "(" : " or ";
                append(inputs[i], false, text);
            }
            text += ')';
        } else if (node.op >= Op::truncate && node.op <= Op::narrow) {
            append(inputs[0], is_factor, text);
        } else {
            text += leaf(node);
        }
    }

    [[nodiscard]] std::string leaf(const summary::Node& node) const {
        constexpr std::array functions{"global_id",  "local_id",   "group_id",     "global_size",
                                       "local_size", "num_groups", "global_offset"};
        const std::int64_t first =
            node.operands.empty() ? 0 : kernel_.nodes[node.operands[0]].value;
        if (node.op >= Op::global_id && node.op <= Op::global_offset) {
            return fmt::format("{}({})",
                               functions.at(static_cast<std::size_t>(node.op) -
                                            static_cast<std::size_t>(Op::global_id)),
                               first);
        }
        switch (node.op) {
        case Op::constant: return std::to_string(node.value);
        case Op::extent: return fmt::format("size({}, {})", parameter_of(node).name, first);
        case Op::load:
            return parameter_of(node).name +
                   (parameter_of(node).lanes == 1 ? "" : fmt::format("[byte {}]", first));
        default: return "?";
        }
    }

    const summary::Kernel& kernel_;
    std::set<NodeId> seen_;
    std::map<NodeId, bool> varying_;
};

/// Returns whether the pointer has bounds.
bool print_pointer(std::span<const summary::Kernel> variants, std::uint32_t parameter) {
    std::string obstacle;
    std::vector<std::string> addresses;
    bool writes = false;
    bool synchronises = false;
    std::set<summary::Combine> combines;
    for (const summary::Kernel& kernel : variants) {
        Reader reader(kernel);
        for (const summary::Access& access : kernel.accesses) {
            if (access.parameter != parameter) {
                continue;
            }
            obstacle = obstacle.empty() ? reader.obstacle_to(access) : obstacle;
            writes |= access.writes;
            synchronises |= access.synchronises;
            combines.insert(access.combine);
            const std::string text = fmt::format("{} at {}", access.writes ? "writes" : "reads",
                                                 reader.show(access.offset));
            if (std::ranges::count(addresses, text) == 0) {
                addresses.push_back(text);
            }
        }
    }
    const std::string& name = variants.front().parameters[parameter].name;
    if (obstacle.empty()) {
        fmt::print("  {}: {}\n", name, addresses.empty() ? "unused" : "has bounds");
        for (std::size_t i = 0; i < std::min(addresses.size(), most_addresses_shown); ++i) {
            fmt::print("    {}\n", addresses[i]);
        }
        if (addresses.size() > most_addresses_shown) {
            fmt::print("    and {} more\n", addresses.size() - most_addresses_shown);
        }
        return true;
    }
    const bool reduces = combines.size() == 1 && !combines.contains(summary::Combine::none);
    const char* written = synchronises ? "keeps the job unsplit" : "shared";
    written = reduces ? "a reduction" : written;
    fmt::print("  {}: {}; {}\n", name, writes ? written : "whole", obstacle);
    return false;
}

} // namespace

void explain_file(const std::filesystem::path& path, const std::string& options,
                  const std::string& kernel) {
    const work::Source source = work::read_source(path, options);
    // With the host's threads, a machine that has no device has a configuration too.
    const std::string filter = device::filter_or_environment("");
    const inference::Machine machine = runtime::machine_of(
        runtime::configure({.devices = {filter.empty() ? "all" : filter, "host"}}));
    const auto kernels =
        inference::parse_summaries(inference::summaries_of(source, machine, [] {}), kernel);
    if (kernels.empty() && !kernel.empty()) {
        throw std::runtime_error(fmt::format("{} has no kernel '{}'", source.name, kernel));
    }
    std::size_t pointers = 0;
    std::size_t bounded = 0;
    for (const auto& [name, variants] : kernels) {
        fmt::print("kernel '{}', {}\n", name, variants.front().places.front());
        const std::vector<summary::Parameter>& parameters = variants.front().parameters;
        for (std::uint32_t i = 0; i < parameters.size(); ++i) {
            if (parameters[i].kind == Kind::global || parameters[i].kind == Kind::constant) {
                ++pointers;
                bounded += print_pointer(variants, i) ? 1U : 0U;
            }
        }
    }
    fmt::print(
        "\n{} of {} pointers have bounds, in bytes or pixels. How a job is cut also depends on "
        "its range and\nscalars, which Scheduler::explain takes.\n",
        bounded, pointers);
}

} // namespace clsched::cli

// NOLINTEND(misc-no-recursion)
