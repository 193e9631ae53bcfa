#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace soundness {

struct Tally {
    std::map<std::string, std::uint64_t> outcomes;
    std::uint64_t escapes = 0;
};

/// Makes one program, and tries a few launches of each of its kernels. It prints each escape.
void try_program(std::uint64_t seed, std::size_t kernels, bool is_verbose, Tally& tally);

} // namespace soundness
