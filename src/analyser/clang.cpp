#include "analyser/clang.hpp"

#include <boost/algorithm/string/split.hpp>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace clsched::analyser {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_version = 15;
constexpr int newest_version_tried = 40;
/// The library's own limit comes first.
constexpr std::chrono::seconds patience{120};

void* open_llvm(const fs::path& program, int version) {
    const fs::path prefix = fs::canonical(program).parent_path().parent_path();
    for (const fs::path& folder : {prefix / "lib", prefix / "lib64", fs::path()}) {
        for (const char* name :
             {"libLLVM-{}.so", "libLLVM-{}.so.1", "libLLVM.so.{}.1", "libLLVM.so.{}.0"}) {
            const fs::path path = folder / fmt::format(fmt::runtime(name), version);
            if (void* library = dlopen(path.c_str(), RTLD_LAZY)) {
                return library;
            }
        }
    }
    return nullptr;
}

int version_of(const fs::path& program) {
    const std::vector<std::string> words{program, "-dumpversion"};
    const std::string text = support::run_process(words, "", patience, support::Group::same).output;
    return static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
}

/// Each with its version, or zero if its name does not tell.
std::vector<std::pair<fs::path, int>> candidates() {
    const char* variable = std::getenv("PATH"); // NOLINT(concurrency-mt-unsafe)
    std::vector<std::string> folders;
    boost::split(folders, variable == nullptr ? "" : variable, [](char c) { return c == ':'; });
    std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
    folders.emplace_back("/usr/bin");
    std::vector<std::pair<fs::path, int>> found;
    for (int version = newest_version_tried; version >= oldest_version; --version) {
        for (const fs::path folder : folders) {
            found.emplace_back(folder / fmt::format("clang-{}", version), version);
        }
    }
    for (const fs::path folder : folders) {
        found.emplace_back(folder / "clang", 0);
    }
    return found;
}

} // namespace

Clang find_clang(const fs::path& given) {
    for (auto [program, version] :
         given.empty() ? candidates() : std::vector{std::pair{given, 0}}) {
        if (std::error_code ignored; fs::is_regular_file(program, ignored)) {
            version = version == 0 ? version_of(program) : version;
            if (void* library = version >= oldest_version ? open_llvm(program, version) : nullptr) {
                return {program, Llvm(library)};
            }
        }
    }
    throw std::runtime_error(fmt::format(
        "it needs Clang {} or later, with LLVM's shared library; install one, such as clang-19",
        oldest_version));
}

support::ProcessOutput compile(const Clang& clang, std::string_view text,
                               std::span<const std::string> options) {
    // Without -O1, functions that are `inline` would have no body. Without -fwrapv, the simplifier
    // would drop branches that only a signed overflow leads to.
    std::vector<std::string> words{clang.program,
                                   "--target=spir64",
                                   "-xcl",
                                   "-O1",
                                   "-fwrapv",
                                   "-Xclang",
                                   "-disable-llvm-passes",
                                   "-Xclang",
                                   "-disable-lifetime-markers",
                                   "-gline-tables-only",
                                   "-fno-discard-value-names",
                                   "-fno-crash-diagnostics",
                                   "-fno-caret-diagnostics",
                                   "-fdiagnostics-show-category=name",
                                   "-Wno-everything",
                                   "-emit-llvm",
                                   "-c",
                                   "-o",
                                   "-",
                                   "-"};
    words.insert(words.end(), options.begin(), options.end());
    return support::run_process(words, text, patience, support::Group::same);
}

} // namespace clsched::analyser
