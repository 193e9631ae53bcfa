#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace clsched {

/// Chooses devices: a comma-separated list of `all`, `gpu`, `cpu`, `accelerator`, an index, or a
/// part of a device's, vendor's or platform's name, in any letter case. `!` excludes an entry.
/// `host` stands for the threads that run kernels' twins.
///
/// It is a class rather than a `std::string` because a string takes `0` for a null pointer and
/// `{"gpu", "cpu"}` for a pair of iterators.
class Filter {
public:
    /// Leaves the choice open: every device, unless `CLSCHED_DEVICES` narrows a scheduler's.
    Filter() = default;
    Filter(const char* text) : text_(text == nullptr ? "" : text) {}
    Filter(std::string text) : text_(std::move(text)) {}
    Filter(std::string_view text) : text_(text) {}
    Filter(std::nullptr_t) = delete;

    template <std::integral Index>
        requires(!std::same_as<Index, bool> && !std::same_as<Index, char>)
    Filter(Index index) : text_(std::to_string(index)) {}

    Filter(std::initializer_list<Filter> entries) {
        for (const Filter& entry : entries) {
            text_ += text_.empty() ? "" : ",";
            text_ += entry.text_;
        }
    }

    [[nodiscard]] const std::string& text() const noexcept { return text_; }
    operator const std::string&() const noexcept { return text_; }
    friend bool operator==(const Filter&, const Filter&) = default;

private:
    std::string text_;
};

} // namespace clsched
