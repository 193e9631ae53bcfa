#include "device/build/compiling.hpp"

#include "device/driver/quirks.hpp"
#include "work/splicing.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/container_hash/hash.hpp>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>

namespace clsched::device {
namespace {

namespace fs = std::filesystem;

/// A folder that this object made, so no other build or user has a hand in it.
class TemporaryFolder {
public:
    explicit TemporaryFolder(std::size_t hash) {
        // Other devices and processes may be building the same program.
        constexpr unsigned most_at_once = 1000;
        std::error_code error;
        const fs::path parent = fs::temp_directory_path(error);
        for (unsigned number = 0; !error && path_.empty() && number < most_at_once; ++number) {
            const fs::path path = parent / fmt::format("clsched-{:016x}-{}", hash, number);
            if (fs::create_directory(path, error)) {
                fs::permissions(path, fs::perms::owner_all, error);
                path_ = path;
            }
        }
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    ~TemporaryFolder() {
        try {
            std::error_code ignored;
            fs::remove_all(path_, ignored);
        } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch)
            // The folder stays, and harms nothing.
        }
    }

    /// Empty if there is no such folder.
    [[nodiscard]] std::string path_of(const std::string& name) const {
        return path_.empty() ? "" : (path_ / name).generic_string();
    }

private:
    fs::path path_;
};

bool write_headers(const TemporaryFolder& folder, std::span<const std::string> files) {
    for (std::size_t i = 1; i < files.size(); ++i) {
        const std::string path = folder.path_of(work::header_name(i));
        if (path.find_first_of("\"\n") != std::string::npos ||
            !(std::ofstream(path, std::ios::binary) << files[i] << std::flush)) {
            return false;
        }
    }
    return true;
}

Owned<cl_program> compile_as_one_text(const Context& context, std::span<const std::string> files,
                                      const std::string& options) {
    try {
        return context.compile(work::splice(files), options);
    } catch (const std::length_error& error) {
        throw BuildError(error.what());
    }
}

Owned<cl_program> compile_with_headers(const Context& context, std::span<const std::string> files,
                                       const std::string& options) {
    if (quirks::is_remote(context.properties())) {
        return compile_as_one_text(context, files, options);
    }
    const TemporaryFolder folder(boost::hash_range(files.begin(), files.end()));
    if (!write_headers(folder, files)) {
        return compile_as_one_text(context, files, options);
    }
    // By their whole paths, since drivers split a `-I` at its spaces.
    const std::string prefix = work::header_name(0).substr(0, work::header_name(0).find('0'));
    try {
        return context.compile(
            boost::replace_all_copy(files.front(), '"' + prefix, '"' + folder.path_of(prefix)),
            options);
    } catch (const BuildError& error) {
        std::string log = error.what();
        for (std::size_t i = 1; i < files.size(); ++i) {
            log = work::restore_locations(log, files[i], folder.path_of(work::header_name(i)));
        }
        throw BuildError(log);
    }
}

} // namespace

Owned<cl_program> compile(const Context& context, const work::Source& source,
                          std::span<const std::string> files, std::string options) {
    if (files.size() > 1) {
        return compile_with_headers(context, files, options);
    }
    if (source.folder.find_first_of(" \t\n\"'") == std::string::npos) {
        return context.compile(files.front(), source.folder.empty()
                                                  ? std::move(options)
                                                  : options + " -I " + source.folder);
    }
    // Drivers would split this path, so they get a link to it.
    const TemporaryFolder folder(source.hash);
    const std::string link = folder.path_of("beside");
    std::error_code error;
    fs::create_directory_symlink(std::u8string(source.folder.begin(), source.folder.end()), link,
                                 error);
    return context.compile(files.front(), error ? std::move(options) : options + " -I " + link);
}

} // namespace clsched::device
