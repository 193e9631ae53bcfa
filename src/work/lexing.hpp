#pragma once

// Just enough of C's lexical rules to find words and directives in kernel source.

#include <cstddef>
#include <string>
#include <string_view>

namespace clsched::work {

/// `text` with comments and the insides of literals turned to spaces. Positions and line breaks
/// stay as they were.
std::string blank_comments(std::string_view text);

/// The first identifier or number at or after `from`, as a view into `code`; empty at the end.
std::string_view next_word(std::string_view code, std::size_t from);

/// The position of the first whole word `word` at or after `from`, or `npos`.
std::size_t find_word(std::string_view code, std::string_view word, std::size_t from = 0);

inline std::size_t end_of(std::string_view part, std::string_view whole) {
    return static_cast<std::size_t>(part.data() - whole.data()) + part.size();
}

bool is_identifier(std::string_view text);

} // namespace clsched::work
