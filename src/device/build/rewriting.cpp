#include "device/build/rewriting.hpp"

#include "work/source.hpp"

#include <fmt/format.h>

namespace clsched::device {

std::string Rewrite::mark(work::Place place) {
    const auto [entry, is_new] =
        marks_.try_emplace(place, fmt::format("CLSCHED_KEPT_{}", marks_.size()));
    if (is_new) {
        head += set_aside(entry->second, "1");
        edits_[place.file].insert(place.position, revive(entry->second));
    }
    return entry->second;
}

std::vector<std::string> Rewrite::apply() const {
    std::vector<std::string> files;
    files.reserve(edits_.size());
    for (std::size_t i = 0; i < edits_.size(); ++i) {
        files.push_back(edits_[i].apply(outline_.files()[i].text));
    }
    // The blank line ends any line that the user's text leaves continued.
    files.front() = head + files.front() + '\n' + work::line_directive(1, "<clsched>") + tail;
    return files;
}

std::string set_aside(const std::string& macro, const std::string& body) {
    return fmt::format("#define {0} {1}\n#pragma push_macro(\"{0}\")\n#undef {0}\n", macro, body);
}

std::string revive(const std::string& macro) {
    return fmt::format(R"-( _Pragma("pop_macro(\"{}\")") )-", macro);
}

} // namespace clsched::device
