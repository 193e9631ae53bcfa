#pragma once

#include <clsched/detail/code.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace clsched::detail {

/// What a `Program` holds, or what stands for the functions of a host or library step.
struct Source {
    enum class Form : std::uint8_t { kernels, host, library };

    /// With `#line` directives that keep the user's file names and line numbers.
    std::string text;
    std::string options;
    /// For messages.
    std::string name;
    std::size_t hash = 0;

    // What the text allows. Each is found by reading it, and errs on the side of caution.

    /// The driver will read no other file, so equal texts are equal programs.
    bool self_contained = false;
    /// No kernel can tell what size its work-groups are.
    bool ignores_groups = false;
    /// No kernel declares `local` memory.
    bool lacks_local_memory = false;
    /// The most that a kernel may assume about a buffer's address.
    std::size_t alignment = 0;

    Form form = Form::kernels;
    /// Makes a library step's state.
    Setup setup{}; // NOLINT(readability-redundant-member-init)
};

} // namespace clsched::detail

namespace clsched::work {

using detail::Source;

inline constexpr std::size_t largest_source = std::size_t{64} << 20U;

/// `text` already has its `#line` directives.
Source make_source(std::string text, std::string options, std::string name);

/// Drops a byte order mark and makes every line end in "\n". Throws `Error` if it is not text.
std::string clean_text(std::string_view text, std::string_view name);

/// Makes the next line count as line `line` of `file`.
std::string line_directive(std::size_t line, std::string_view file);

/// Puts the user's file names and lines where a log says `name:N` for line N of `text`.
std::string restore_locations(std::string_view log, std::string_view text, std::string_view name);

} // namespace clsched::work
