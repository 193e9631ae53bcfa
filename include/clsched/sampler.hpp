#pragma once

#include <cstdint>

namespace clsched {

/// The argument for a `sampler_t`.
struct Sampler {
    /// What a read outside the image gives. `repeat` and `mirrored_repeat` need `normalized`.
    enum class Addressing : std::uint8_t { none, clamp_to_edge, clamp, repeat, mirrored_repeat };
    enum class Filter : std::uint8_t { nearest, linear };

    /// Coordinates run from 0 to 1, and not over the pixels' numbers.
    bool normalized = false;
    Addressing addressing = Addressing::clamp_to_edge;
    Filter filter = Filter::nearest;
};

} // namespace clsched
