#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace soundness {

/// It avoids the standard's distributions, so that a seed means the same with every library.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : engine_(seed) {}

    /// Both ends are included.
    int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
    bool percent(int chance) { return between(0, 99) < chance; }

    template <class Choices>
    auto pick(const Choices& choices) {
        return *std::next(std::begin(choices), engine_() % std::size(choices));
    }
    template <class T>
    T pick(std::initializer_list<T> choices) {
        return pick<std::initializer_list<T>>(choices);
    }

private:
    std::mt19937_64 engine_;
};

} // namespace soundness
