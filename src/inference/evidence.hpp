#pragma once

#include "inference/evaluation.hpp"
#include "region/access_map.hpp"

#include <map>
#include <span>

namespace clsched::inference {

/// The arguments that name one array.
using Aliases = std::vector<std::uint32_t>;

/// All that may happen to an array.
struct Conduct {
    std::vector<Case> cases;
    bool reads = false;
    bool writes = false;
    /// Of its first atomic or volatile access. Empty if it has none.
    std::string_view synchronising_place;
    /// If it is touched by nothing but atomics of this kind and size, whose results are unused.
    summary::Combine combine = summary::Combine::none;
    Wide combined_size = 0;
    /// It divides the address and the size of every write.
    Wide written_piece = sizeof(std::uint64_t);
};

/// A byte that is certainly touched.
struct Witness {
    Wide byte = 0;
    bool is_written = false;
    std::string_view place;
};

/// Answers questions about one launch, for all of its kernel's variants together.
class Evidence {
public:
    Evidence(std::span<const summary::Kernel> variants, Launch& launch);

    /// Those worth trying, the more promising first.
    [[nodiscard]] std::span<const Basis> bases() const { return bases_; }

    const Conduct& conduct(const Aliases& array, Basis basis);
    Conduct conduct(const Aliases& array, const Question& question);

    /// Where a write through it can be reached. Empty if there is none.
    std::string_view write_through(std::uint32_t argument);
    /// Whether all of these bytes are certainly written.
    bool fills(const Aliases& array, Bounds bytes);
    /// The access that goes farthest out of the array, with writes before reads.
    std::optional<Witness> overrun(const Aliases& array);
    /// An access of these indices, inside the array and outside their slice.
    std::optional<Witness> stray(std::uint32_t argument, const region::Slicing& slicing,
                                 unsigned axis, region::Interval indices);

private:
    void for_each_access(const summary::Kernel& kernel, const Aliases& array,
                         const Question& question, bool only_writes, const auto& visit);

    std::span<const summary::Kernel> variants_;
    Launch& launch_;
    std::vector<Basis> bases_;
    std::map<std::pair<Aliases, Basis>, Conduct> conducts_;
};

} // namespace clsched::inference
