#include "trace/trace_file.hpp"

#include <clsched/error.hpp>

#include <fmt/format.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/file.h>
#endif

namespace clsched::trace {
namespace {

#ifdef _WIN32
constexpr int open_flags = O_WRONLY | O_CREAT | O_BINARY;

bool is_taken(int /*descriptor*/) {
    return false;
}

auto write_quietly(int descriptor, std::string_view text) {
    return ::write(descriptor, text.data(), static_cast<unsigned>(text.size()));
}
#else
constexpr int open_flags = O_WRONLY | O_CREAT | O_CLOEXEC;

bool is_taken(int descriptor) {
    return flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/// A pipe whose reader has left raises SIGPIPE in the writing thread. The handling of that signal
/// is the application's, so it is held back for this call alone, and taken if it came.
auto write_quietly(int descriptor, std::string_view text) {
    sigset_t pipe;
    sigset_t before;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, &before);
    const auto written = ::write(descriptor, text.data(), text.size());
    const int cause = errno;
    // The reader may also leave halfway through, which gives a short count and the signal.
    if (std::cmp_not_equal(written, text.size())) {
        const timespec no_time{};
        sigtimedwait(&pipe, nullptr, &no_time);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    errno = cause;
    return written;
}
#endif

} // namespace

TraceFile::TraceFile(const std::string& path) : path_(path) {
    for (unsigned number = 1;; ++number) {
        descriptor_ =
            open(path_.c_str(), open_flags, 0666); // NOLINT(cppcoreguidelines-pro-type-vararg)
        struct stat kind{};
        if (descriptor_ < 0 || fstat(descriptor_, &kind) != 0) {
            refuse();
        }
        if (!S_ISREG(kind.st_mode) || (!is_taken(descriptor_) && ftruncate(descriptor_, 0) == 0)) {
            return;
        }
        const bool taken = errno == EWOULDBLOCK;
        close();
        if (!taken) {
            refuse();
        }
        std::filesystem::path other = path;
        other.replace_extension(fmt::format("{}{}{}", getpid(),
                                            number > 1 ? fmt::format("-{}", number) : "",
                                            other.extension().string()));
        path_ = other.string();
    }
}

bool TraceFile::write(std::string_view text) {
    while (descriptor_ >= 0 && !text.empty()) {
        const auto written = write_quietly(descriptor_, text);
        if (written > 0) {
            text.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno != EINTR) {
            close();
        }
    }
    return descriptor_ >= 0;
}

void TraceFile::close() {
    if (descriptor_ >= 0) {
        const int cause = errno;
        ::close(std::exchange(descriptor_, -1));
        errno = cause;
    }
}

void TraceFile::refuse() const {
    throw Error(
        errc::invalid_argument,
        fmt::format("cannot write the trace '{}': {}; check Options::trace or CLSCHED_TRACE", path_,
                    std::generic_category().message(errno)));
}

} // namespace clsched::trace
