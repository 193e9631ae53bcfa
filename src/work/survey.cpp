#include "work/survey.hpp"

#include <algorithm>

namespace clsched::work {
namespace {

constexpr std::size_t malloc_alignment = 16;

using Names = std::initializer_list<std::string_view>;

/// Every word and number of a program, with how it is used.
class Vocabulary {
public:
    explicit Vocabulary(const Outline& outline) {
        for (const Tokens tokens : outline.sequences()) {
            for (std::size_t i = 0; i < tokens.size(); ++i) {
                pastes_ |= tokens[i] == "##";
                if (tokens[i].is_word() || tokens[i].kind == Token::Kind::number) {
                    const Token& before = token_at(tokens, i - 1);
                    Use& use = words_[tokens[i].text];
                    use.called |= token_at(tokens, i + 1) == "(";
                    use.declared |=
                        before.is_word() || before == "*" || token_at(tokens, i + 1) == "=";
                }
            }
        }
    }

    /// Whether the program has one of these keywords or types, or could paste it together.
    [[nodiscard]] bool has(Names names) const {
        return std::ranges::any_of(names, [&](std::string_view name) {
            return words_.contains(name) || can_paste(name, false);
        });
    }

    /// The same for a function or an attribute whose name starts so. A word that is declared and
    /// never called is a variable.
    [[nodiscard]] bool calls(Names prefixes) const {
        return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
            return can_paste(prefix, true) || std::ranges::any_of(words_, [&](const auto& entry) {
                       return entry.first.starts_with(prefix) &&
                              (entry.second.called || !entry.second.declared);
                   });
        });
    }

private:
    struct Use {
        bool called = false;
        bool declared = false;
    };

    /// From two or three of its words. Single letters are left out, or they would spell anything.
    [[nodiscard]] bool can_paste(std::string_view name, bool as_prefix) const {
        const auto is_piece = [&](std::string_view piece) {
            return (piece.size() > 1 || !is_identifier(piece) || piece == "_") &&
                   words_.contains(piece);
        };
        const auto is_last = [&](std::string_view rest) {
            return is_piece(rest) ||
                   (as_prefix && std::ranges::any_of(words_, [&](const auto& entry) {
                        return entry.first.starts_with(rest) && !entry.second.declared;
                    }));
        };
        for (std::size_t first = 1; pastes_ && first < name.size(); ++first) {
            for (std::size_t second = first;
                 second < name.size() && is_piece(name.substr(0, first)); ++second) {
                if ((second == first || is_piece(name.substr(first, second - first))) &&
                    is_last(name.substr(second))) {
                    return true;
                }
            }
        }
        return false;
    }

    std::unordered_map<std::string_view, Use> words_;
    bool pastes_ = false;
};

} // namespace

Survey survey(const Outline& outline) {
    const Vocabulary words(outline);
    Survey found;
    found.lacks_local_memory =
        !words.has({"local", "__local", "opencl_local"}) && !words.calls({"address_space"});
    found.ignores_groups =
        found.lacks_local_memory && !words.has({"asm", "__asm", "__asm__"}) &&
        !words.calls({"get_local_", "get_group_id", "get_num_groups", "get_enqueued_", "barrier",
                      "work_group_", "sub_group_", "get_sub_group_", "get_num_sub_groups",
                      "get_max_sub_group_", "intel_sub_group_", "__builtin_amdgcn", "__builtin_IB",
                      "__nvvm", "__ockl", "__spirv"});
    found.lacks_hidden_attributes = !words.calls(
        {"noinline", "__noinline__", "optnone", "__optnone__", "amdgpu_", "__amdgpu_"});
    const bool wide = words.has({"short16", "ushort16", "half16",   "int8",    "uint8",   "int16",
                                 "uint16",  "float8",   "float16",  "long3",   "long4",   "long8",
                                 "long16",  "ulong3",   "ulong4",   "ulong8",  "ulong16", "double3",
                                 "double4", "double8",  "double16", "alignas", "_Alignas"}) ||
                      words.calls({"aligned", "__aligned__", "__builtin_assume_aligned",
                                   "vector_size", "__vector_size__", "ext_vector_type",
                                   "__ext_vector_type__", "vloada_half16", "vstorea_half16"});
    found.alignment = wide ? found.alignment : malloc_alignment;
    survey_kernels(outline, found);
    return found;
}

} // namespace clsched::work
