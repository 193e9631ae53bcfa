#include "inference/reducers.hpp"

#include <clsched/arguments.hpp>

#include <algorithm>
#include <limits>

namespace clsched::inference {
namespace {

template <class T, class Op>
std::shared_ptr<detail::Reducer> make_reducer(Op op, T identity) {
    return std::make_shared<detail::TypedReducer<T, Op>>(op, identity);
}

template <class Unsigned>
std::shared_ptr<detail::Reducer> reducer_of(summary::Combine combine) {
    using enum summary::Combine;
    using Signed = std::numeric_limits<std::make_signed_t<Unsigned>>;
    constexpr Unsigned zero = 0;
    const auto least = [](auto a, auto b) { return std::min(a, b); };
    const auto greatest = [](auto a, auto b) { return std::max(a, b); };
    switch (combine) {
    case add: return make_reducer(std::plus{}, zero);
    case min_signed: return make_reducer(least, Signed::max());
    case min_unsigned: return make_reducer(least, ~zero);
    case max_signed: return make_reducer(greatest, Signed::min());
    case max_unsigned: return make_reducer(greatest, zero);
    case bit_and: return make_reducer(std::bit_and{}, ~zero);
    case bit_or: return make_reducer(std::bit_or{}, zero);
    case bit_xor: return make_reducer(std::bit_xor{}, zero);
    default: return nullptr;
    }
}

} // namespace

std::shared_ptr<detail::Reducer> reducer_for(summary::Combine combine, std::size_t size) {
    if (size == sizeof(std::uint32_t)) {
        return reducer_of<std::uint32_t>(combine);
    }
    return size == sizeof(std::uint64_t) ? reducer_of<std::uint64_t>(combine) : nullptr;
}

} // namespace clsched::inference
