#pragma once

#include "work/outline.hpp"

#include <map>
#include <span>
#include <string>
#include <vector>

namespace clsched::device {

/// The changes that one build makes to a program's files. No line of them moves.
class Rewrite {
public:
    explicit Rewrite(const work::Outline& outline)
        : outline_(outline), edits_(outline.files().size()) {}

    [[nodiscard]] const work::Outline& outline() const { return outline_; }
    work::Edits& edits_of(std::size_t file) { return edits_[file]; }

    /// A macro that is defined at the end of the text only if the preprocessor has kept this place.
    std::string mark(work::Place place);

    [[nodiscard]] std::vector<std::string> apply() const;

    /// Before the user's text, and after it.
    std::string head;
    std::string tail;

private:
    const work::Outline& outline_;
    std::vector<work::Edits> edits_;
    std::map<work::Place, std::string> marks_;
};

/// A directive cannot stand in the middle of a line, or in a macro, but a `_Pragma` can. So this
/// puts a definition of `macro` aside, and `revive` gives the text that brings it into force.
std::string set_aside(const std::string& macro, const std::string& body);
std::string revive(const std::string& macro);

} // namespace clsched::device
