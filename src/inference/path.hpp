#pragma once

#include "inference/evaluation.hpp"

#include <boost/container/flat_map.hpp>

namespace clsched::inference {

/// The choices that make one path, and the way to the next.
class Decisions {
public:
    /// On a new path's first visit, the first of `count`.
    unsigned choose(unsigned count);
    /// False after the last path.
    bool advance();

private:
    /// Each is the one taken, and their count.
    std::vector<std::pair<unsigned, unsigned>> made_;
    std::size_t next_ = 0;
};

/// What a path may branch on. Less is quicker, and gives wider bounds.
enum class Detail : std::uint8_t { nothing, values, conditions };

/// One way through an access's expressions. A node's form equals its value modulo 2^bits, so sums
/// and products may wrap freely; `interpret` finds the integer where the value's sign matters.
class Path {
public:
    /// No work-item takes this path.
    struct Infeasible {};
    /// Nothing can be said about the access.
    struct Hopeless {};

    Path(const summary::Kernel& kernel, Launch& launch, const Question& question, Detail detail,
         Decisions& decisions);

    /// Throws either of those.
    Case follow(const summary::Access& access) &&;

private:
    using NodeId = summary::NodeId;
    using Node = summary::Node;
    using Cause = summary::Cause;

    struct Symbol {
        /// It takes each value within its bounds, whatever the other such symbols are.
        bool is_free = false;
        std::array<double, 3> rates{};
        /// Set if it stands for something unknown.
        const Node* origin = nullptr;
        Cause cause{};
    };

    /// A loop's counter while its bound is being proved.
    struct Proof {
        std::size_t loop = 0;
        SymbolId counter = 0;
        /// Forms that were taken not to wrap, each with its type's bounds.
        std::vector<std::pair<Form, Bounds>> claims;
        bool is_void = false;
    };

    struct Counter {
        SymbolId symbol = 0;
        bool is_bounded = false;
    };

    /// All that a failed proof takes back.
    struct State {
        System system;
        boost::container::small_vector<Symbol, 16> symbols;
        boost::container::flat_map<NodeId, Form> values;
        boost::container::flat_map<std::size_t, Counter> counters;
        /// Each dividend and divisor, with the quotient.
        std::vector<std::tuple<Form, Wide, SymbolId>> quotients;
        std::vector<Form> conditions;
        std::vector<Load> loads;
        bool is_certain = true;
    };

    // path.cpp: symbols, conditions and loops.
    Form add_symbol(Bounds bounds, Symbol symbol);
    Form unknown(const Node& node, Cause cause, std::optional<Bounds> bounds = {});
    /// A symbol that is as unknown as those of `source` are.
    Form derived(const Node& node, const Form& source, Bounds bounds);
    [[nodiscard]] const Symbol* first_unknown_in(const Form& form) const;
    [[nodiscard]] std::array<double, 3> rates_of(const Form& form) const;
    [[nodiscard]] Bounds bounds(const Form& form) const;
    [[nodiscard]] std::optional<Wide> constant_in(const Form& form) const;
    void require(const Form& not_negative);
    void assume(NodeId id, bool holds);
    void assume_either(const Node& node, bool holds);
    void assume_unequal(const Form& difference);
    Form slack_of(const Node& comparison, bool holds);
    Counter counter_of(std::size_t loop);
    bool bound_by(NodeId comparison, std::size_t loop, SymbolId counter);
    Proof* proof_in(const Form& form);

    // operations.cpp: each node's form.
    Form value(NodeId id);
    Form interpret(NodeId id, bool is_signed);
    Form within(Form form, const Node& node, bool is_signed);
    Form compute(NodeId id);
    Form load(const Node& node);
    Form extent(const Node& node);
    Form work_item(const Node& node);
    [[nodiscard]] Form position(unsigned dimension) const;
    Form product(const Node& node);
    Form quotient(const Form& dividend, Wide divisor);
    Form division(const Node& node);
    Form shift(const Node& node);
    Form bitwise(const Node& node);
    Form selection(const Node& node);
    Form induction(const Node& node);

    const summary::Kernel& kernel_;
    Launch& launch_;
    const Question& question_;
    Detail detail_;
    Decisions& decisions_;
    State state_;
    std::vector<Proof> proofs_;
    unsigned depth_ = 0;
};

/// After the three of `Basis`, for each dimension. The last two kinds only serve while the
/// work-group is not known.
inline constexpr SymbolId first_local_id = 3;
inline constexpr SymbolId first_group_id = 6;
inline constexpr SymbolId first_local_size = 9;

/// Counts a nested evaluation, since the caller's stack may be small.
class Nesting {
public:
    Nesting(unsigned& depth, Launch& launch) : depth_(depth) {
        constexpr unsigned deepest = 200;
        if (depth_ == deepest || --launch.fuel < 0) {
            throw Path::Hopeless();
        }
        ++depth_;
    }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

private:
    unsigned& depth_;
};

} // namespace clsched::inference
