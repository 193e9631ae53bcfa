// Usage: soundness [--seed N] [--kernels N] [--verbose]
// Checks that the regions inferred for random kernels hold all that those kernels really do. Each
// hundred kernels are one program with a seed of its own, so `--seed N --kernels 100` repeats one.

#include "trials.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <vector>

namespace {

constexpr std::uint64_t kernels_in_a_program = 100;

/// An inference that gave up on everything would have no escapes either.
bool is_vacuous(soundness::Tally& tally, std::uint64_t kernels) {
    // For each thousand kernels, and about a third of what is usual.
    const std::map<std::string, std::uint64_t> least{
        {"launches", 2000},       {"slices", 1700},      {"halos", 150},
        {"shifts", 400},          {"planes", 200},       {"rows", 20},
        {"per group", 50},        {"split out", 400},    {"unsplit out", 250},
        {"split reduction", 20},  {"split shared", 800}, {"declared, slices", 300},
        {"plans used again", 800}};
    bool found = false;
    for (const auto& [outcome, count] : least) {
        if (tally.outcomes[outcome] < count * (kernels / 1000)) {
            fmt::print("too few: {}\n", outcome);
            found = true;
        }
    }
    return found;
}

} // namespace

int main(int argc, char** argv) try {
    std::uint64_t seed = 1;
    std::uint64_t kernels = 1000;
    bool is_verbose = false;
    const std::vector<std::string> words(argv + 1, argv + argc);
    for (std::size_t i = 0; i < words.size(); ++i) {
        if (words[i] == "--verbose") {
            is_verbose = true;
        } else if ((words[i] == "--seed" || words[i] == "--kernels") && i + 1 < words.size()) {
            std::uint64_t& number = words[i] == "--seed" ? seed : kernels;
            number = std::stoull(words[++i]);
        } else {
            throw std::invalid_argument("usage: soundness [--seed N] [--kernels N] [--verbose]");
        }
    }
    setenv("CLSCHED_CACHE", "", 1); // NOLINT(concurrency-mt-unsafe): there is one thread.

    soundness::Tally tally;
    for (std::uint64_t done = 0; done < kernels; done += kernels_in_a_program, ++seed) {
        try {
            soundness::try_program(seed, std::min(kernels - done, kernels_in_a_program), is_verbose,
                                   tally);
        } catch (const std::exception& error) {
            fmt::print("ESCAPE in the program of seed {}: {}\n", seed, error.what());
            ++tally.escapes;
        }
        std::fflush(stdout);
    }
    for (const auto& [outcome, count] : tally.outcomes) {
        fmt::print("{:>9} {}\n", count, outcome);
    }
    fmt::print("{} kernels, {} escapes\n", kernels, tally.escapes);
    return is_vacuous(tally, kernels) || tally.escapes > 0 ? 1 : 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
