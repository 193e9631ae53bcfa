#include "inference/cache.hpp"

#include "summary/summary.hpp"
#include "support/tuning.hpp"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

namespace clsched::inference {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".summary";

/// Empty if there is to be no cache.
fs::path cache_folder() {
    // NOLINTBEGIN(concurrency-mt-unsafe)
    if (const char* given = std::getenv("CLSCHED_CACHE")) {
        return given;
    }
    if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/') {
        return fs::path(caches) / "clsched";
    }
    const char* home = std::getenv("HOME");
    // NOLINTEND(concurrency-mt-unsafe)
    return home != nullptr && *home != '\0' ? fs::path(home) / ".cache" / "clsched" : fs::path();
}

std::string first_line(const std::string& key, std::string_view result) {
    return fmt::format("clsched-cache {} {} {:x}", summary::format_version, key,
                       std::hash<std::string_view>{}(result));
}

/// Keeps the newer half, so that a program which generates kernels cannot fill the disk.
void prune(const fs::path& folder) {
    std::error_code error;
    std::vector<std::pair<fs::file_time_type, fs::path>> files;
    for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator();
         next.increment(error)) {
        if (std::error_code gone; next->path().extension() == extension) {
            files.emplace_back(next->last_write_time(gone), next->path());
        }
    }
    std::ranges::sort(files);
    for (std::size_t i = 0; files.size() > tuning::analyses_on_disk && i < files.size() / 2; ++i) {
        fs::remove(files[i].second, error);
    }
}

} // namespace

std::string cache_key(std::string_view inputs) {
    const boost::uuids::name_generator_sha1 digest(boost::uuids::uuid{});
    return fmt::format("{}-{}", summary::format_version,
                       to_string(digest(inputs.data(), inputs.size())));
}

std::optional<std::string> read_cached(const std::string& key) {
    const fs::path folder = cache_folder();
    const fs::path path = folder / (key + std::string(extension));
    if (std::error_code ignored; folder.empty() || !fs::is_regular_file(path, ignored)) {
        return std::nullopt;
    }
    std::ifstream file(path, std::ios::binary);
    std::string line;
    std::getline(file, line);
    std::ostringstream rest;
    rest << file.rdbuf();
    std::string result = std::move(rest).str();
    return line == first_line(key, result) ? std::optional(std::move(result)) : std::nullopt;
}

void write_cached(const std::string& key, std::string_view result) {
    const fs::path folder = cache_folder();
    if (folder.empty()) {
        return;
    }
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    // It gets its name only once it is whole, since another process may be reading it.
    const fs::path draft =
        folder / fmt::format("{}.{:x}{}", key, std::random_device()(), extension);
    if (std::ofstream(draft, std::ios::binary) << first_line(key, result) << '\n'
                                               << result << std::flush) {
        fs::rename(draft, folder / (key + std::string(extension)), ignored);
    }
    fs::remove(draft, ignored);
    if (key.ends_with("00")) {
        prune(folder);
    }
}

} // namespace clsched::inference
