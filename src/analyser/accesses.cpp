#include "analyser/accesses.hpp"

#include "analyser/values.hpp"

#include <algorithm>
#include <charconv>

namespace clsched::analyser {
namespace {

using summary::Access;
using summary::Combine;
using Kind = summary::Parameter::Kind;

constexpr Access reading{.reads = true};
constexpr Access writing{.writes = true};
constexpr std::array<std::string_view, 6> with_a_second_result{"sincos", "modf",     "fract",
                                                               "frexp",  "lgamma_r", "remquo"};

/// The size of its integers, if it is made of nothing but those and they are all alike.
std::int64_t lane_size_of(const Module& module, Type type) { // NOLINT(misc-no-recursion)
    const Llvm& llvm = module.llvm;
    switch (llvm.kind_of(type)) {
    case TypeKind::integer: return module.size_of(type);
    case TypeKind::array:
    case TypeKind::vector: return lane_size_of(module, llvm.element_type(type));
    case TypeKind::record: {
        std::set<std::int64_t> sizes;
        for (unsigned i = 0; i < llvm.member_count(type); ++i) {
            sizes.insert(lane_size_of(module, llvm.member_type(type, i)));
        }
        return sizes.size() == 1 ? *sizes.begin() : 0;
    }
    default: return 0;
    }
}

summary::Parameter describe_parameter(const Module& module, Value function, unsigned number) {
    const Llvm& llvm = module.llvm;
    Value value = llvm.parameter(function, number);
    summary::Parameter parameter{std::string(llvm.name_of(value))};
    Type type = llvm.type_of(value);
    constexpr std::string_view by_value = "byval";
    if (Handle copied = llvm.attribute(function, number + 1,
                                       llvm.attribute_kind(by_value.data(), by_value.size()))) {
        type = llvm.type_in_attribute(copied);
    } else if (llvm.is(value, TypeKind::pointer)) {
        const Kind writable = llvm.space_of(type) == Space::local ? Kind::other : Kind::global;
        parameter.kind = llvm.space_of(type) == Space::constant ? Kind::constant : writable;
        return parameter;
    } else if (llvm.kind_of(type) > TypeKind::vector) {
        // From LLVM 17 on, an image has a type of its own.
        parameter.kind = Kind::global;
        return parameter;
    } else {
        parameter.lanes = llvm.is(value, TypeKind::vector) ? llvm.vector_size(type) : 1;
    }
    parameter.kind = Kind::value;
    parameter.size = static_cast<std::uint32_t>(module.size_of(type));
    parameter.lane_size = static_cast<std::uint32_t>(lane_size_of(module, type));
    return parameter;
}

summary::Kernel describe_interface(const Module& module, Value function) {
    const Llvm& llvm = module.llvm;
    summary::Kernel kernel;
    for (unsigned i = 0; i < llvm.parameter_count(function); ++i) {
        kernel.parameters.push_back(describe_parameter(module, function, i));
    }
    std::size_t count = 0;
    Handle entries = llvm.all_metadata(function, &count);
    const auto is_named = [&](unsigned entry, std::string_view name) {
        return llvm.kind_of_entry(entries, entry) ==
               llvm.metadata_kind(module.context, name.data(), static_cast<unsigned>(name.size()));
    };
    for (unsigned i = 0; i < count; ++i) {
        Value list = llvm.metadata_as_value(module.context, llvm.entry(entries, i));
        for (unsigned d = 0; d < 3 && is_named(i, "reqd_work_group_size"); ++d) {
            kernel.required_group.at(d) =
                static_cast<std::uint64_t>(llvm.integer_value(llvm.operand(list, d)));
        }
        const auto text_for = [&](unsigned parameter) {
            unsigned length = 0;
            const char* text = llvm.metadata_text(llvm.operand(list, parameter), &length);
            return std::string_view(text, length);
        };
        for (unsigned p = 0; summary::Parameter & parameter : kernel.parameters) {
            if (is_named(i, "kernel_arg_base_type") && text_for(p) == "sampler_t") {
                parameter.kind = Kind::other;
            }
            parameter.is_const |=
                (is_named(i, "kernel_arg_type_qual") &&
                 text_for(p).find("const") != std::string_view::npos) ||
                (is_named(i, "kernel_arg_access_qual") && text_for(p) == "read_only");
            ++p;
        }
    }
    return kernel;
}

Combine combine_of(const Builtin& atomic) {
    std::string_view name = atomic.name;
    name.remove_suffix(name.ends_with("_explicit") ? 9 : 0);
    const std::map<std::string_view, Combine> kinds{
        {"add", Combine::add},
        {"sub", Combine::add},
        {"inc", Combine::add},
        {"dec", Combine::add},
        {"min", atomic.is_signed ? Combine::min_signed : Combine::min_unsigned},
        {"max", atomic.is_signed ? Combine::max_signed : Combine::max_unsigned},
        {"and", Combine::bit_and},
        {"or", Combine::bit_or},
        {"xor", Combine::bit_xor}};
    const auto found = kinds.find(name.substr(name.rfind('_') + 1));
    return found != kinds.end() && atomic.is_integer ? found->second : Combine::none;
}

class Summariser {
public:
    Summariser(const Module& module, Value function)
        : module_(module), llvm_(module.llvm), kernel_(describe_interface(module, function)),
          flow_(llvm_, function), graph_(flow_), values_(module, function, flow_, graph_, kernel_) {
    }

    summary::Kernel run() {
        for (int block = 0; block < flow_.size(); ++block) {
            for (Value instruction : llvm_.instructions_of(flow_[block].block)) {
                visit(instruction);
            }
        }
        for (Access& access : kernel_.accesses) {
            access.synchronises |= has_stray_atomics_ && is_escape(access);
        }
        join_alternative_stores();
        for (int loop = 0; std::cmp_less(loop, flow_.loops().size()); ++loop) {
            kernel_.loops.push_back(values_.comparisons_of(loop));
        }
        graph_.move_into(kernel_);
        return std::move(kernel_);
    }

private:
    using Address = std::tuple<std::uint32_t, NodeId, NodeId>;

    [[nodiscard]] bool is_escape(const Access& access) const {
        return graph_[access.offset].op == Op::unknown &&
               graph_[access.offset].value == static_cast<std::int64_t>(Cause::escape);
    }

    void visit(Value instruction) {
        instruction_ = instruction;
        unexplained_ = llvm_.operands_of(instruction);
        const Opcode opcode = llvm_.opcode(instruction);
        if (opcode == Opcode::load || opcode == Opcode::store) {
            Access access = opcode == Opcode::load ? reading : writing;
            access.synchronises =
                llvm_.is_volatile(instruction) != 0 || llvm_.ordering(instruction) != 0;
            Value moved = access.reads ? instruction : llvm_.operand(instruction, 0);
            add(access, access.reads ? 0 : 1, size_of(moved));
        } else if (opcode == Opcode::atomic_update || opcode == Opcode::compare_exchange) {
            add({.reads = true, .writes = true, .synchronises = true}, 0,
                size_of(llvm_.operand(instruction, 1)));
        } else if (opcode == Opcode::call) {
            visit_call();
        } else if (values_.only_passes_on(instruction)) {
            return;
        }
        for (unsigned i = 0; i < unexplained_.size(); ++i) {
            if (!values_.roots_of(unexplained_[i]).empty()) {
                const NodeId anywhere =
                    graph_.unknown(Cause::escape, 64, values_.site_of(instruction));
                add({.reads = true,
                     .writes = true,
                     .synchronises = opcode == Opcode::call,
                     .is_doubtful = true},
                    i, graph_.constant(1), anywhere);
            }
        }
    }

    void visit_call() {
        const Builtin builtin = builtin_in(llvm_, instruction_);
        const std::string_view name = builtin.name;
        if (llvm_.as_function(llvm_.callee(instruction_)) == nullptr) {
            kernel_.assembly = kernel_.places[values_.site_of(instruction_).place];
        }
        has_stray_atomics_ |= name.empty();
        if (name.starts_with("llvm.mem") && !name.starts_with("llvm.memset.pattern")) {
            const bool is_volatile = graph_.constant_in(argument(3)) != 0;
            if (!name.starts_with("llvm.memset")) {
                add({.reads = true, .synchronises = is_volatile}, 1, argument(2));
            }
            add({.writes = true, .synchronises = is_volatile}, 0, argument(2));
        } else if (name.starts_with("vload") || name.starts_with("vstore")) {
            visit_vector_access(name);
        } else if (name.starts_with("atomic_") || name.starts_with("atom_")) {
            visit_atomic(builtin);
        } else if (name.starts_with("async_work_group_")) {
            visit_copy(builtin);
        } else if (builtin.image_dimensions > 0) {
            visit_image(builtin);
        } else if (std::ranges::count(with_a_second_result, name) > 0) {
            visit_second_result(builtin);
        } else if (name == "prefetch") {
            unexplained_.clear();
        }
    }

    void visit_vector_access(std::string_view name) {
        const bool loads = name.starts_with("vload");
        const unsigned pointer = loads ? 1 : 2;
        const std::size_t digits = std::min(name.find_first_of("12348"), name.size());
        std::int64_t lanes = 1;
        std::from_chars(name.data() + digits, name.data() + name.size(), lanes);
        Type type = llvm_.type_of(loads ? instruction_ : llvm_.operand(instruction_, 0));
        const bool of_halves = name.find("_half") != std::string_view::npos;
        if (!of_halves && llvm_.kind_of(type) != TypeKind::vector) {
            return;
        }
        const std::int64_t scalar = of_halves ? 2 : module_.size_of(llvm_.element_type(type));
        const bool is_padded = lanes == 3 && name.find("a_half") != std::string_view::npos;
        const NodeId offset = times(argument(pointer - 1), scalar * (is_padded ? 4 : lanes));
        add(loads ? reading : writing, pointer, graph_.constant(scalar * lanes), offset);
    }

    void visit_second_result(const Builtin& builtin) {
        const bool is_real =
            builtin.name == "sincos" || builtin.name == "modf" || builtin.name == "fract";
        const std::int64_t scalar = is_real ? builtin.scalar_size : 4;
        const unsigned pointer = builtin.name == "remquo" ? 2 : 1;
        if (scalar > 0 && unexplained_.size() == pointer + 2) {
            add(writing, pointer,
                graph_.constant(scalar * (builtin.lanes == 3 ? 4 : builtin.lanes)));
        }
    }

    void visit_atomic(const Builtin& builtin) {
        if (builtin.scalar_size == 0 ||
            !llvm_.is(llvm_.operand(instruction_, 0), TypeKind::pointer)) {
            return;
        }
        const bool is_unused = llvm_.first_use(instruction_) == nullptr;
        add({.reads = true,
             .writes = !builtin.name.starts_with("atomic_load"),
             .synchronises = true,
             .combine = is_unused ? combine_of(builtin) : Combine::none},
            0, graph_.constant(builtin.scalar_size));
    }

    void visit_copy(const Builtin& builtin) {
        const bool is_strided = builtin.name == "async_work_group_strided_copy";
        if (builtin.scalar_size == 0 || (!is_strided && builtin.name != "async_work_group_copy")) {
            return;
        }
        const std::int64_t element = builtin.scalar_size * (builtin.lanes == 3 ? 4 : builtin.lanes);
        NodeId count = argument(2);
        if (is_strided) {
            const NodeId gaps = graph_.apply(Op::subtract, count, graph_.constant(1));
            count = graph_.apply(Op::add, graph_.apply(Op::multiply, gaps, argument(3)),
                                 graph_.constant(1));
        }
        add(reading, 1, times(count, element));
        add({.writes = true, .is_doubtful = is_strided}, 0, times(count, element));
    }

    /// A read takes whole rows, since only those are ever cut.
    void visit_image(const Builtin& builtin) {
        const bool writes = builtin.name.starts_with("write_image");
        if (!writes && !builtin.name.starts_with("read_image")) {
            unexplained_.resize(builtin.name.starts_with("get_image_") ? 0 : unexplained_.size());
            return;
        }
        // The last operand is the function.
        const std::vector<Value> operands = llvm_.operands_of(instruction_);
        Value coordinates = operands[writes ? 1 : operands.size() - 2];
        Type type = llvm_.type_of(coordinates);
        type = llvm_.kind_of(type) == TypeKind::vector ? llvm_.element_type(type) : type;
        const bool are_integers = llvm_.kind_of(type) == TypeKind::integer;
        if (operands.size() > 4 ||
            (builtin.image_dimensions > 1 && !llvm_.is(coordinates, TypeKind::vector))) {
            return;
        }
        const NodeId zero = graph_.constant(0);
        NodeId offset = zero;
        NodeId pitch = graph_.constant(1);
        NodeId row = pitch;
        NodeId inside = graph_.truth(true);
        for (unsigned d = 0; d < builtin.image_dimensions; ++d) {
            const NodeId extent = values_.extent(operands[0], d);
            if (writes || d + 1 == builtin.image_dimensions) {
                NodeId at = graph_.resize(
                    are_integers ? values_.of(coordinates, static_cast<int>(d))
                                 : graph_.unknown(Cause::real, 32, values_.site_of(instruction_)),
                    64, true);
                const NodeId is_before = graph_.apply(Op::less_signed, at, zero);
                const NodeId is_short = graph_.apply(Op::less_signed, at, extent);
                if (writes) {
                    inside = graph_.both(inside, graph_.both(graph_.negation(is_before), is_short));
                } else {
                    const NodeId last = graph_.apply(Op::subtract, extent, graph_.constant(1));
                    at = graph_.select(is_before, zero, graph_.select(is_short, at, last));
                    row = pitch;
                }
                offset = graph_.apply(Op::add, offset, graph_.apply(Op::multiply, at, pitch));
            }
            pitch = graph_.apply(Op::multiply, pitch, extent);
        }
        add(writes ? writing : reading, 0, row, offset, inside);
        // All that can be left is the sampler.
        unexplained_.clear();
    }

    NodeId argument(unsigned number) {
        return graph_.resize(values_.of(llvm_.operand(instruction_, number)), 64, false);
    }
    NodeId times(NodeId count, std::int64_t size) {
        return graph_.apply(Op::multiply, count, graph_.constant(size));
    }
    NodeId size_of(Value value) { return graph_.constant(module_.size_of(llvm_.type_of(value))); }

    /// Records the current instruction's access through one of its operands.
    void add(Access access, unsigned operand, NodeId size, std::optional<NodeId> further = {},
             std::optional<NodeId> condition = {}) {
        Value pointer = std::exchange(unexplained_[operand], nullptr);
        const std::set<std::uint32_t>& roots = values_.roots_of(pointer);
        const bool is_pointer = llvm_.is(pointer, TypeKind::pointer);
        if (roots.empty() || values_.may_be_stray(pointer)) {
            const Space space = is_pointer ? llvm_.space_of(llvm_.type_of(pointer)) : Space::own;
            has_stray_atomics_ |=
                access.synchronises && (space == Space::global || space == Space::generic);
        }
        if (roots.empty()) {
            return;
        }
        const Site site = values_.site_of(instruction_);
        access.place = site.place;
        access.size = size;
        access.offset = further.value_or(graph_.constant(0));
        if (is_pointer && !is_escape(access)) {
            access.offset = graph_.apply(Op::add, values_.of(pointer), access.offset);
        }
        access.is_doubtful |= roots.size() > 1 || values_.may_be_stray(pointer);
        for (const std::uint32_t root : roots) {
            if (kernel_.parameters[root].kind == Kind::value) {
                continue;
            }
            NodeId there = condition.value_or(graph_.truth(true));
            if (roots.size() > 1 && is_pointer) {
                const NodeId base = values_.of(pointer, Values::base);
                there = graph_.both(there, graph_.apply(Op::equal, base, graph_.constant(root)));
            }
            access.parameter = root;
            access.guard = graph_.both(values_.guard(site.block), there);
            access.trigger = access.is_doubtful ? graph_.truth(false)
                                                : graph_.both(values_.trigger(site.block), there);
            record(access, site.block, !condition);
        }
    }

    void record(const Access& access, int block, bool is_unconditional) {
        std::vector<int>& stores = stores_[{access.parameter, access.offset, access.size}];
        const bool is_plain = access.reads != access.writes && !access.synchronises &&
                              !access.is_doubtful && is_unconditional && flow_.is_reducible();
        // What a work-item reads back after writing it, it does not need from before the launch.
        if (is_plain && access.reads &&
            std::ranges::any_of(stores, [&](int own) { return flow_.dominates(own, block); })) {
            return;
        }
        if (is_plain && access.writes) {
            stores.push_back(block);
        }
        kernel_.accesses.push_back(access);
    }

    /// Where every branch stores to one address, it is certain that one of them does.
    void join_alternative_stores() {
        for (const auto& [address, blocks] : stores_) {
            if (blocks.size() < 2) {
                continue;
            }
            int above = blocks.front();
            for (const int block : blocks) {
                above = flow_.common_dominator(above, block);
            }
            if (flow_.always_reaches(above, blocks, flow_[above].loop)) {
                Access joined = writing;
                std::tie(joined.parameter, joined.offset, joined.size) = address;
                joined.guard = graph_.truth(false);
                joined.trigger = values_.trigger(above);
                kernel_.accesses.push_back(joined);
            }
        }
    }

    const Module& module_;
    const Llvm& llvm_;
    summary::Kernel kernel_;
    Flow flow_;
    Graph graph_;
    Values values_;

    Value instruction_ = nullptr;
    /// Its operands. A pointer that stays here escapes: anything may happen to its array.
    std::vector<Value> unexplained_;
    /// There may be atomics through a pointer that has escaped.
    bool has_stray_atomics_ = false;
    std::map<Address, std::vector<int>> stores_;
};

} // namespace

summary::Kernel summarise(const Module& module, Value function) {
    return Summariser(module, function).run();
}

} // namespace clsched::analyser
