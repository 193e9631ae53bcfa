#include "inference/analyser.hpp"

#include "inference/cache.hpp"
#include "summary/summary.hpp"
#include "support/process.hpp"
#include "support/tuning.hpp"

#include <fmt/ranges.h>

#include <cstdlib>
#include <filesystem>

#ifdef __linux__
#include <dlfcn.h>
#endif

namespace clsched::inference {
namespace {

/// That of the file which holds this code, and then the loader's.
std::vector<std::filesystem::path> library_folders() {
    std::vector<std::filesystem::path> folders;
#ifdef __linux__
    static const char anchor = 0;
    std::error_code ignored;
    if (Dl_info own{}; dladdr(&anchor, &own) != 0 && own.dli_fname != nullptr) {
        folders.push_back(std::filesystem::path(own.dli_fname).parent_path());
    }
    folders.push_back(std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path());
#endif
#ifdef __GLIBC__
    void* program = dlopen(nullptr, RTLD_LAZY);
    if (Dl_serinfo size{}; dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0) {
        std::vector<Dl_serinfo> room(1 + (size.dls_size / sizeof(size)), size);
        dlinfo(program, RTLD_DI_SERINFO, room.data());
        for (const Dl_serpath& path : std::span(&room[0].dls_serpath[0], size.dls_cnt)) {
            folders.emplace_back(path.dls_name);
        }
    }
    dlclose(program);
#endif
    return folders;
}

std::string find_analyser() {
    if (const char* given = std::getenv("CLSCHED_ANALYSER")) { // NOLINT(concurrency-mt-unsafe)
        return *given != '\0' ? given : throw NoAnalysis("CLSCHED_ANALYSER turns the analyser off");
    }
    for (const std::filesystem::path& folder : library_folders()) {
        for (const char* name : {"clsched-analyser", "clsched/clsched-analyser"}) {
            // A program in the current folder could be anyone's.
            if (std::error_code ignored;
                folder.is_absolute() && is_regular_file(folder / name, ignored)) {
                return (folder / name).string();
            }
        }
    }
    throw NoAnalysis("the analyser is not beside the library; install it, or set CLSCHED_ANALYSER "
                     "to the path of clsched-analyser");
}

/// Nothing if the text is one that no compiler takes.
std::optional<std::string> run_analyser(std::span<const std::string> words, std::string_view text,
                                        std::chrono::steady_clock::time_point deadline,
                                        std::string& errors) {
    support::ProcessOutput result;
    try {
        result = support::run_process(
            words, text,
            std::chrono::ceil<std::chrono::seconds>(deadline - std::chrono::steady_clock::now()),
            support::Group::own);
    } catch (const std::system_error& error) {
        throw NoAnalysis(
            fmt::format("the analyser '{}' does not start: {}", words[0], error.what()));
    }
    if (result.timed_out) {
        throw NoAnalysis(fmt::format("the analyser ran past its limit of {} seconds",
                                     tuning::time_for_analysis));
    }
    errors = "the analyser failed: " + (result.errors.empty()
                                            ? "it crashed, or is of another version of clsched"
                                            : result.errors.substr(0, result.errors.find('\n')));
    if (result.output == summary::rejected_line) {
        return std::nullopt;
    }
    if (const std::string last = summary::last_line(); result.output.ends_with(last)) {
        return result.output.substr(0, result.output.size() - last.size());
    }
    throw NoAnalysis(errors);
}

std::string summaries_of_one(const work::Source& source, const Machine& machine,
                             const std::function<void()>& on_miss) {
    if (machine.has_narrow_pointers) {
        throw NoAnalysis("a device has 32-bit addresses, and the analyser only knows those of 64");
    }
    const KnownMacros known = known_macros(machine);
    const std::string_view nul("\0", 1);
    const std::string key =
        cache_key(fmt::format("{}{}{}{}{}", fmt::join(known, " "), nul, source.options, nul,
                              fmt::join(source.files, nul)));
    if (std::optional<std::string> cached = read_cached(key)) {
        return std::move(*cached);
    }
    std::vector<std::string> words = options_for_clang(source);
    const std::vector<std::string> texts = variants_of(source, known);
    words.insert(words.begin(), find_analyser());
    on_miss();
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::seconds(tuning::time_for_analysis);
    std::optional<std::string> all;
    std::string errors;
    for (const std::string& text : texts) {
        if (const auto lines = run_analyser(words, text, deadline, errors)) {
            all = std::move(all).value_or("") + *lines;
        }
    }
    if (!all) {
        throw NoAnalysis(errors);
    }
    write_cached(key, *all);
    return std::move(*all);
}

} // namespace

std::string summaries_of(const work::Source& source, const Machine& machine,
                         const std::function<void()>& on_miss) {
    std::string lines = source.for_device.empty() ? summaries_of_one(source, machine, on_miss) : "";
    std::set<std::string_view> options;
    for (const auto& [index, own] : source.for_device) {
        lines +=
            options.insert(own->options).second ? summaries_of_one(*own, machine, on_miss) : "";
    }
    return lines;
}

} // namespace clsched::inference
