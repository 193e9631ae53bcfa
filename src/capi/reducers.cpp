#include "capi/reducers.hpp"

#include "capi/checks.hpp"

#include <clsched/arguments.hpp>

#include <limits>

namespace clsched::capi {
namespace {

class CallbackReducer final : public detail::Reducer {
public:
    CallbackReducer(std::span<const std::byte> identity, clsched_reduce_function function,
                    void* user)
        : identity_(identity.begin(), identity.end()), function_(function), user_(user) {}

    [[nodiscard]] const void* identity() const override { return identity_.data(); }

    void combine(void* total, const std::byte* partial, std::size_t count) override {
        // The function casts the pointer to its type, for which a copy is aligned.
        std::vector<std::byte> copy;
        if (reinterpret_cast<std::uintptr_t>(partial) % alignof(std::max_align_t) != 0) {
            copy.assign(partial, partial + (count * identity_.size()));
            partial = copy.data();
        }
        call_back("a reduction's function",
                  [&] { return function_(user_, total, partial, count); });
    }

private:
    std::vector<std::byte> identity_;
    clsched_reduce_function function_;
    void* user_;
};

template <class T, class Op>
std::shared_ptr<detail::Reducer> typed_reducer(Op op, T identity) {
    return std::make_shared<detail::TypedReducer<T, Op>>(op, identity);
}

/// `Wrapping` has the bits of `T`, and may overflow.
template <class T, class Wrapping = T>
std::shared_ptr<detail::Reducer> reducer_over(clsched_operation operation) {
    using Limits = std::numeric_limits<T>;
    constexpr Wrapping zero = 0;
    switch (known(operation, CLSCHED_XOR, "clsched_operation")) {
    case CLSCHED_SUM: return typed_reducer(std::plus{}, zero);
    case CLSCHED_PRODUCT: return typed_reducer(std::multiplies{}, Wrapping{1});
    case CLSCHED_MIN:
        return typed_reducer(std::ranges::min,
                             Limits::has_infinity ? Limits::infinity() : Limits::max());
    case CLSCHED_MAX:
        return typed_reducer(std::ranges::max,
                             Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
    default: break;
    }
    if constexpr (std::is_integral_v<T>) {
        if (operation == CLSCHED_AND) {
            return typed_reducer(std::bit_and{}, ~zero);
        }
        return operation == CLSCHED_OR ? typed_reducer(std::bit_or{}, zero)
                                       : typed_reducer(std::bit_xor{}, zero);
    } else {
        refuse("CLSCHED_AND, CLSCHED_OR and CLSCHED_XOR are only for integers");
    }
}

} // namespace

detail::Element element_for(clsched_type type) {
    using enum detail::Category;
    static constexpr std::array<detail::Element, CLSCHED_DOUBLE + 1> elements{
        {{raw_byte, 1},
         {signed_integer, 1},
         {unsigned_integer, 1},
         {signed_integer, 2},
         {unsigned_integer, 2},
         {signed_integer, 4},
         {unsigned_integer, 4},
         {signed_integer, 8},
         {unsigned_integer, 8},
         {real, 2},
         {real, 4},
         {real, 8}}};
    return elements.at(known(type, CLSCHED_DOUBLE, "clsched_type"));
}

std::shared_ptr<detail::Reducer> standard_reducer(clsched_type type, clsched_operation operation) {
    switch (known(type, CLSCHED_DOUBLE, "clsched_type")) {
    case CLSCHED_INT32: return reducer_over<std::int32_t, std::uint32_t>(operation);
    case CLSCHED_UINT32: return reducer_over<std::uint32_t>(operation);
    case CLSCHED_INT64: return reducer_over<std::int64_t, std::uint64_t>(operation);
    case CLSCHED_UINT64: return reducer_over<std::uint64_t>(operation);
    case CLSCHED_FLOAT: return reducer_over<float>(operation);
    case CLSCHED_DOUBLE: return reducer_over<double>(operation);
    default: refuse("the type must have 4 or 8 bytes; for others call clsched_task_set_reducer");
    }
}

std::shared_ptr<detail::Reducer> callback_reducer(std::span<const std::byte> identity,
                                                  clsched_reduce_function function, void* user) {
    return std::make_shared<CallbackReducer>(identity, function, user);
}

} // namespace clsched::capi
