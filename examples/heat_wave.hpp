#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <vector>

/// A standing wave of heat. The stencil only scales it, by a known factor at each step, so a run of
/// any length can be checked without being repeated.
class HeatWave {
public:
    static constexpr float rate = 0.125F;

    /// `crests` counts its half periods along each side.
    HeatWave(std::array<std::size_t, 3> sides, std::array<double, 3> crests) {
        for (std::size_t d = 0; d < 3; ++d) {
            const double angle =
                std::numbers::pi * crests.at(d) / static_cast<double>(sides.at(d) - 1);
            for (std::size_t i = 0; i < sides.at(d); ++i) {
                profiles_.at(d).push_back(
                    static_cast<float>(std::sin(angle * static_cast<double>(i))));
            }
            decay_ -= rate * (2 - (2 * std::cos(angle)));
        }
    }

    [[nodiscard]] std::vector<float> start() const {
        std::vector<float> cells;
        cells.reserve(profiles_[0].size() * profiles_[1].size() * profiles_[2].size());
        for_each([&](float value) { cells.push_back(value); });
        return cells;
    }

    /// To a ten-thousandth of what is left of it, and the rounding of floats.
    [[nodiscard]] bool is_after(const std::vector<float>& cells, int steps) const {
        const auto left = static_cast<float>(std::pow(decay_, steps));
        const float* cell = cells.data();
        bool right = true;
        for_each([&](float value) {
            right &= std::abs(*cell++ - (left * value)) < (1e-4F * left) + 1e-6F;
        });
        return right;
    }

private:
    void for_each(auto visit) const {
        for (const float z : profiles_[2]) {
            for (const float y : profiles_[1]) {
                for (const float x : profiles_[0]) {
                    visit(x * y * z);
                }
            }
        }
    }

    std::array<std::vector<float>, 3> profiles_;
    double decay_ = 1;
};
