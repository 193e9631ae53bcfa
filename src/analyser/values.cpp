#include "analyser/values.hpp"

#include <fmt/core.h>

#include <algorithm>

// NOLINTBEGIN(misc-no-recursion): expressions nest, and an overflow only ends this program.

namespace clsched::analyser {
namespace {

template <class Key, std::size_t N>
std::optional<Op> look_up(const std::array<std::pair<Key, Op>, N>& table, Key key) {
    const auto* found = std::ranges::find(table, key, &std::pair<Key, Op>::first);
    return found == table.end() ? std::nullopt : std::optional(found->second);
}

constexpr std::array<std::pair<Opcode, Op>, 13> arithmetic{
    {{Opcode::add, Op::add},
     {Opcode::sub, Op::subtract},
     {Opcode::mul, Op::multiply},
     {Opcode::udiv, Op::divide_unsigned},
     {Opcode::sdiv, Op::divide_signed},
     {Opcode::urem, Op::remainder_unsigned},
     {Opcode::srem, Op::remainder_signed},
     {Opcode::shl, Op::shift_left},
     {Opcode::lshr, Op::shift_right_unsigned},
     {Opcode::ashr, Op::shift_right_signed},
     {Opcode::bit_and, Op::bit_and},
     {Opcode::bit_or, Op::bit_or},
     {Opcode::bit_xor, Op::bit_xor}}};

constexpr std::array<std::pair<std::string_view, Op>, 8> work_item_functions{
    {{"get_global_id", Op::global_id},
     {"get_local_id", Op::local_id},
     {"get_group_id", Op::group_id},
     {"get_global_size", Op::global_size},
     {"get_local_size", Op::local_size},
     {"get_enqueued_local_size", Op::local_size},
     {"get_num_groups", Op::num_groups},
     {"get_global_offset", Op::global_offset}}};

constexpr std::int64_t longest_table = 4096;

} // namespace

Values::Values(const Module& module, Value function, const Flow& flow, Graph& graph,
               summary::Kernel& kernel)
    : module_(module), llvm_(module.llvm), function_(function), flow_(flow), graph_(graph),
      kernel_(kernel) {
    site_of(function);
    for (std::uint32_t i = 0; i < kernel.parameters.size(); ++i) {
        Value parameter = llvm_.parameter(function, i);
        parameters_[parameter] = i;
        const bool is_pointer = llvm_.is(parameter, TypeKind::pointer);
        if (kernel.parameters[i].kind == summary::Parameter::Kind::value
                ? is_pointer
                : kernel.parameters[i].kind != summary::Parameter::Kind::other) {
            follow(i, parameter);
        }
    }
    for (const auto& [value, roots] : roots_) {
        if (takes_in_a_stray(value)) {
            mark_as_stray(value);
        }
    }
}

void Values::follow(std::uint32_t parameter, Value value) {
    if (!roots_[value].insert(parameter).second) {
        return;
    }
    for (Handle use = llvm_.first_use(value); use != nullptr; use = llvm_.next_use(use)) {
        Value user = llvm_.user(use);
        if (!only_passes_on(user)) {
            if (llvm_.opcode(user) != Opcode::load || llvm_.is_volatile(user) != 0) {
                changeable_.insert(parameter);
            }
        } else if (llvm_.opcode(user) != Opcode::icmp) {
            follow(parameter, user);
        }
    }
}

bool Values::takes_in_a_stray(Value value) const {
    return llvm_.as_instruction(value) != nullptr &&
           std::ranges::any_of(llvm_.operands_of(value), [&](Value own) {
               return llvm_.is(own, TypeKind::pointer) && roots_of(own).empty() &&
                      llvm_.as_null_pointer(own) == nullptr;
           });
}

void Values::mark_as_stray(Value value) {
    if (roots_of(value).empty() || !strays_.insert(value).second) {
        return;
    }
    for (Handle use = llvm_.first_use(value); use != nullptr; use = llvm_.next_use(use)) {
        mark_as_stray(llvm_.user(use));
    }
}

const std::set<std::uint32_t>& Values::roots_of(Value pointer) const {
    static const std::set<std::uint32_t> none;
    const auto found = roots_.find(pointer);
    return found == roots_.end() ? none : found->second;
}

bool Values::only_passes_on(Value instruction) const {
    using enum Opcode;
    const Opcode opcode = llvm_.opcode(instruction);
    return opcode == icmp ||
           (!llvm_.is(instruction, TypeKind::vector) &&
            (opcode == element_pointer || opcode == bit_cast || opcode == space_cast ||
             opcode == phi || opcode == select || opcode == freeze));
}

Site Values::site_of(Value value) {
    const bool is_instruction = llvm_.as_instruction(value) != nullptr;
    Value located = value;
    // A phi has no line, and takes that of what follows it.
    while (is_instruction && located != nullptr && llvm_.line_of(located) == 0) {
        located = llvm_.next_instruction(located);
    }
    located = is_instruction && located != nullptr ? located : function_;
    unsigned length = 0;
    const char* file = llvm_.file_of(located, &length);
    const auto [entry, is_new] = places_.try_emplace(
        fmt::format("{}:{}", std::string_view(file, length), llvm_.line_of(located)),
        kernel_.places.size());
    if (is_new) {
        kernel_.places.push_back(entry->first);
    }
    return {is_instruction ? std::max(flow_.number_of(llvm_.block_of(value)), 0) : 0,
            entry->second};
}

/// Zero for what is neither a pointer nor integers of up to 64 bits.
unsigned Values::bits_of(Value value) const {
    Type type = llvm_.type_of(value);
    if (llvm_.kind_of(type) == TypeKind::pointer) {
        return 64;
    }
    type = llvm_.kind_of(type) == TypeKind::vector ? llvm_.element_type(type) : type;
    const unsigned bits = llvm_.kind_of(type) == TypeKind::integer ? llvm_.integer_bits(type) : 0;
    return bits <= 64 ? bits : 0;
}

NodeId Values::of(Value value, int lane) {
    if (const auto found = known_.find({value, lane}); found != known_.end()) {
        return found->second;
    }
    const NodeId id = translate(value, lane);
    known_[{value, lane}] = id;
    return id;
}

/// A scalar operand stands for every lane.
NodeId Values::operand(Value value, unsigned number, int lane) {
    Value own = llvm_.operand(value, number);
    return of(own, llvm_.is(own, TypeKind::integer) ? 0 : lane);
}

NodeId Values::from_parameter(std::uint32_t parameter, NodeId offset, Value value) {
    return graph_.make({Op::load,
                        static_cast<std::uint8_t>(bits_of(value)),
                        parameter,
                        {offset},
                        site_of(value).place});
}

NodeId Values::extent(Value image, unsigned dimension) {
    const auto found = parameters_.find(image);
    return found == parameters_.end()
               ? graph_.unknown(Cause::operation, 64, site_of(image))
               : graph_.make({Op::extent, 64, found->second, {graph_.constant(dimension)}});
}

NodeId Values::translate(Value value, int lane) {
    const unsigned bits = bits_of(value);
    if (bits == 0) {
        return graph_.unknown(Cause::operation, 64, site_of(value));
    }
    if (const auto found = parameters_.find(value); found != parameters_.end()) {
        return llvm_.is(value, TypeKind::pointer)
                   ? graph_.constant(lane == base ? found->second : 0)
                   : from_parameter(found->second, graph_.constant(lane * bits / 8), value);
    }
    if (llvm_.is(value, TypeKind::pointer) && roots_of(value).empty()) {
        return unknown(Cause::memory, value);
    }
    if (llvm_.as_instruction(value) != nullptr) {
        return instruction(value, lane);
    }
    Value number = llvm_.is(value, TypeKind::vector) && llvm_.as_constant(value) != nullptr
                       ? llvm_.constant_element(value, static_cast<unsigned>(lane))
                       : value;
    return number != nullptr && llvm_.as_integer(number) != nullptr
               ? graph_.constant(llvm_.integer_value(number), bits)
               : unknown(Cause::operation, value);
}

NodeId Values::instruction(Value value, int lane) {
    const Opcode opcode = llvm_.opcode(value);
    if (const std::optional<Op> op = look_up(arithmetic, opcode)) {
        const NodeId first = operand(value, 0, lane);
        return graph_.apply(*op, first, operand(value, 1, lane));
    }
    switch (opcode) {
    case Opcode::trunc:
    case Opcode::zext:
    case Opcode::sext:
        return bits_of(llvm_.operand(value, 0)) == 0
                   ? unknown(Cause::operation, value)
                   : graph_.resize(operand(value, 0, lane), bits_of(value), opcode == Opcode::sext);
    case Opcode::bit_cast:
        return llvm_.is(value, TypeKind::pointer) ? operand(value, 0, lane)
                                                  : unknown(Cause::operation, value);
    case Opcode::space_cast:
    case Opcode::freeze: return operand(value, 0, lane);
    case Opcode::element_pointer:
        return lane == base ? operand(value, 0, lane) : element_offset(value);
    case Opcode::icmp: return comparison(value, lane);
    case Opcode::select: {
        const NodeId condition = operand(value, 0, lane);
        const NodeId first = operand(value, 1, lane);
        return graph_.select(condition, first, operand(value, 2, lane));
    }
    case Opcode::extract_element:
    case Opcode::insert_element:
    case Opcode::shuffle: return vector_lane(value, lane);
    case Opcode::phi:
        if (!flow_.is_reducible()) {
            return unknown(Cause::jump, value);
        }
        return flow_.is_header(site_of(value).block) ? loop_variable(value, lane)
                                                     : join(value, lane);
    case Opcode::load: return load(value, lane);
    case Opcode::call: return call(value, lane);
    case Opcode::real_to_signed:
    case Opcode::real_to_unsigned:
    case Opcode::fcmp: return unknown(Cause::real, value);
    default: return unknown(Cause::operation, value);
    }
}

NodeId Values::vector_lane(Value value, int lane) {
    const Opcode opcode = llvm_.opcode(value);
    const auto lanes = static_cast<int>(llvm_.vector_size(llvm_.type_of(llvm_.operand(value, 0))));
    if (opcode == Opcode::shuffle) {
        const int from = llvm_.mask_value(value, static_cast<unsigned>(lane));
        return from < 0 ? unknown(Cause::operation, value)
                        : operand(value, from < lanes ? 0 : 1, from % lanes);
    }
    const bool extracts = opcode == Opcode::extract_element;
    const auto index = graph_.constant_in(operand(value, extracts ? 1 : 2, 0));
    if (!index || *index < 0 || *index >= lanes) {
        return unknown(Cause::operation, value);
    }
    return extracts ? operand(value, 0, static_cast<int>(*index))
                    : operand(value, *index == lane ? 1 : 0, lane);
}

NodeId Values::element_offset(Value value) {
    NodeId offset = operand(value, 0, 0);
    Type type = llvm_.indexed_type(value);
    const std::vector<Value> operands = llvm_.operands_of(value);
    for (std::size_t i = 1; i < operands.size(); ++i) {
        NodeId step = 0;
        if (i > 1 && llvm_.kind_of(type) == TypeKind::record) {
            const auto member = static_cast<unsigned>(llvm_.integer_value(operands[i]));
            step = graph_.constant(
                static_cast<std::int64_t>(llvm_.offset_of(module_.layout, type, member)));
            type = llvm_.member_type(type, member);
        } else {
            type = i > 1 ? llvm_.element_type(type) : type;
            const NodeId index = graph_.resize(of(operands[i]), 64, true);
            step = graph_.constant_in(index) == 0
                       ? index
                       : graph_.apply(Op::multiply, index, graph_.constant(module_.size_of(type)));
        }
        offset = graph_.apply(Op::add, offset, step);
    }
    return offset;
}

NodeId Values::comparison(Value value, int lane) {
    using enum Predicate;
    Value left = llvm_.operand(value, 0);
    Value right = llvm_.operand(value, 1);
    const Predicate predicate = llvm_.predicate(value);
    const bool of_pointers = llvm_.is(left, TypeKind::pointer);
    const bool tests_null = of_pointers && parameters_.contains(left) && !roots_of(left).empty() &&
                            kernel_.parameters[parameters_[left]].size == 0 &&
                            llvm_.as_null_pointer(right) != nullptr && predicate <= ne;
    if (bits_of(left) == 0 || (of_pointers && !tests_null &&
                               (roots_of(left).size() != 1 || roots_of(left) != roots_of(right)))) {
        return unknown(Cause::operation, value);
    }
    const NodeId a = tests_null ? extent(left, 0) : of(left, lane);
    const NodeId b = tests_null ? graph_.constant(0) : of(right, lane);
    const Op less = predicate >= sgt || of_pointers ? Op::less_signed : Op::less_unsigned;
    switch (predicate) {
    case eq: return graph_.apply(Op::equal, a, b);
    case ne: return graph_.negation(graph_.apply(Op::equal, a, b));
    case ult:
    case slt: return graph_.apply(less, a, b);
    case ugt:
    case sgt: return graph_.apply(less, b, a);
    case uge:
    case sge: return graph_.negation(graph_.apply(less, a, b));
    default: return graph_.negation(graph_.apply(less, b, a));
    }
}

NodeId Values::load(Value value, int lane) {
    Value pointer = llvm_.operand(value, 0);
    const std::set<std::uint32_t>& roots = roots_of(pointer);
    if (roots.empty()) {
        return from_table(value);
    }
    const std::uint32_t root = *roots.begin();
    const unsigned bits = bits_of(value);
    if (roots.size() > 1 || may_be_stray(pointer) || changeable_.contains(root) || bits % 8 != 0) {
        return unknown(Cause::memory, value);
    }
    return from_parameter(
        root, graph_.apply(Op::add, of(pointer), graph_.constant(lane * bits / 8)), value);
}

/// An element of a constant table, such as a stencil's offsets, is between its least and greatest.
NodeId Values::from_table(Value value) {
    Value table = llvm_.operand(value, 0);
    while (llvm_.opcode(table) == Opcode::element_pointer &&
           llvm_.kind_of(llvm_.indexed_type(table)) == TypeKind::array) {
        table = llvm_.operand(table, 0);
    }
    const bool is_constant = llvm_.as_variable(table) != nullptr && llvm_.is_read_only(table) != 0;
    std::vector<Value> open{is_constant ? llvm_.initializer(table) : nullptr};
    if (open.front() == nullptr || module_.size_of(llvm_.type_of(open.front())) > longest_table) {
        return unknown(Cause::memory, value);
    }
    std::set<std::int64_t> numbers;
    while (!open.empty()) {
        Value part = open.back();
        open.pop_back();
        if (llvm_.is(part, TypeKind::array)) {
            Value element = nullptr;
            for (unsigned i = 0; (element = llvm_.constant_element(part, i)) != nullptr; ++i) {
                open.push_back(element);
            }
        } else if (llvm_.as_integer(part) != nullptr && llvm_.is(value, TypeKind::integer) &&
                   llvm_.type_of(part) == llvm_.type_of(value)) {
            numbers.insert(llvm_.integer_value(part));
        } else {
            return unknown(Cause::memory, value);
        }
    }
    if (numbers.empty()) {
        return unknown(Cause::memory, value);
    }
    return graph_.make_unique(
        {Op::unknown,
         static_cast<std::uint8_t>(bits_of(value)),
         static_cast<std::int64_t>(Cause::memory),
         {graph_.constant(*numbers.begin()), graph_.constant(*numbers.rbegin())}},
        site_of(value));
}

NodeId Values::call(Value value, int lane) {
    const Builtin builtin = builtin_in(llvm_, value);
    if (const auto found = builtin.name.starts_with("get_")
                               ? work_item_function(value, builtin.name)
                               : integer_function(value, builtin, lane)) {
        return *found;
    }
    if (builtin.image_dimensions > 0 && builtin.name.starts_with("get_image_")) {
        const std::map<std::string_view, unsigned> dimensions{
            {"width", 0},
            {"height", 1},
            {"depth", 2},
            {"dim", lane},
            {"array_size", builtin.image_dimensions - 1}};
        if (const auto found = dimensions.find(builtin.name.substr(10));
            found != dimensions.end() && found->second < builtin.image_dimensions) {
            return graph_.resize(extent(llvm_.operand(value, 0), found->second), bits_of(value),
                                 true);
        }
    }
    const bool reads = builtin.name.starts_with("vload") || builtin.name.starts_with("atom") ||
                       builtin.name.starts_with("read_image");
    const Cause other = builtin.scalar_size > 0 && !builtin.is_integer ? Cause::real : Cause::call;
    return unknown(reads ? Cause::memory : other, value);
}

std::optional<NodeId> Values::work_item_function(Value value, std::string_view name) {
    if (const std::optional<Op> op = look_up(work_item_functions, name)) {
        return bits_of(value) == 64 && llvm_.operand_count(value) == 2
                   ? std::optional(
                         graph_.make({*op, 64, 0, {operand(value, 0, 0)}, site_of(value).place}))
                   : std::nullopt;
    }
    if (name == "get_work_dim") {
        return graph_.make({Op::work_dim, 32, 0, {}});
    }
    const bool is_global = name == "get_global_linear_id";
    if (!is_global && name != "get_local_linear_id") {
        return std::nullopt;
    }
    NodeId sum = graph_.constant(0);
    for (int d = 2; d >= 0; --d) {
        const auto ask = [&](Op op) { return graph_.make({op, 64, 0, {graph_.constant(d, 32)}}); };
        const NodeId id =
            is_global ? graph_.apply(Op::subtract, ask(Op::global_id), ask(Op::global_offset))
                      : ask(Op::local_id);
        sum = graph_.apply(Op::multiply, sum, ask(is_global ? Op::global_size : Op::local_size));
        sum = graph_.apply(Op::add, sum, id);
    }
    return sum;
}

std::optional<NodeId> Values::integer_function(Value value, const Builtin& builtin, int lane) {
    const std::string_view name = builtin.name;
    if (!builtin.is_integer || llvm_.is(llvm_.operand(value, 0), TypeKind::pointer)) {
        return std::nullopt;
    }
    const auto argument = [&](unsigned number) { return operand(value, number, lane); };
    const auto extreme = [&](bool greater, NodeId a, NodeId b) {
        const NodeId less =
            graph_.apply(builtin.is_signed ? Op::less_signed : Op::less_unsigned, a, b);
        return greater ? graph_.select(less, b, a) : graph_.select(less, a, b);
    };
    if (name == "min" || name == "max" || name == "clamp") {
        const NodeId first = argument(0);
        const NodeId result = extreme(name != "min", first, argument(1));
        return name == "clamp" ? extreme(false, result, argument(2)) : result;
    }
    if (name == "any" || name == "all") {
        Value tested = llvm_.operand(value, 0);
        NodeId found = graph_.truth(name == "all");
        for (int i = 0; i < builtin.lanes; ++i) {
            const NodeId is_set =
                graph_.apply(Op::less_signed, of(tested, i), graph_.constant(0, bits_of(tested)));
            found = name == "all" ? graph_.both(found, is_set) : graph_.either(found, is_set);
        }
        return graph_.resize(found, bits_of(value), false);
    }
    if (name == "abs") {
        const NodeId a = argument(0);
        const NodeId minus = graph_.apply(Op::subtract, graph_.constant(0, bits_of(value)), a);
        return builtin.is_signed ? extreme(true, a, minus) : a;
    }
    if (name == "mul24" || name == "mad24") {
        const auto factor = [&](unsigned number) {
            return graph_.make({Op::narrow,
                                32,
                                builtin.is_signed ? 1 : 0,
                                {argument(number)},
                                site_of(value).place});
        };
        const NodeId first = factor(0);
        const NodeId product = graph_.apply(Op::multiply, first, factor(1));
        return name == "mad24" ? graph_.apply(Op::add, product, argument(2)) : product;
    }
    if (name.starts_with("convert_") && name.find("_sat") == std::string_view::npos) {
        return graph_.resize(argument(0), bits_of(value), builtin.is_signed);
    }
    return std::nullopt;
}

} // namespace clsched::analyser

// NOLINTEND(misc-no-recursion)
