#pragma once

#include "work/outline.hpp"

namespace clsched::work {

/// What the text says of a program's structs: only their members' names, since types and offsets
/// are for a compiler to tell. Unions, bit-fields and members that macros write are left out.
class Structs {
public:
    struct Member {
        /// Such as `centre.x` or `corners[0]`.
        std::string path;
        /// The same without the subscripts at its end.
        std::string whole;
        /// It exists only if the preprocessor keeps all of these.
        std::vector<Place> declarations;
    };

    explicit Structs(const Outline& outline);

    /// The first few, nested ones included. Of an array of structs, those of its first element.
    [[nodiscard]] std::vector<Member> members_of(const std::string& type) const;
    /// Whether `sizeof` would be an error.
    [[nodiscard]] bool is_incomplete(std::string type) const;

private:
    /// A member, or with no `name` the type that a typedef stands for.
    struct Part {
        std::string type;
        std::string_view name;
        std::size_t rank = 0;
        Place place;
    };

    void read_file(std::size_t file);
    void read_struct(std::size_t file, std::size_t keyword, bool is_typedef);
    void read_members(std::size_t file, Tokens declaration, const std::string& owner);
    void collect(const std::string& type, const Member& outer, std::vector<Member>& members) const;

    const Outline& outline_;
    std::multimap<std::string, Part> parts_;
    std::unordered_set<std::string> defined_;
    bool macros_make_structs_ = false;
};

} // namespace clsched::work
