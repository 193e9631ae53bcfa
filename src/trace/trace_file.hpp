#pragma once

#include <string>
#include <string_view>

namespace clsched::trace {

/// Where a trace goes: a file, a pipe or a device. Nothing that happens to it harms the process.
/// It is unbuffered, since `exit` would wait to flush a stream into a pipe that nobody reads.
class TraceFile {
public:
    /// If another scheduler is writing to that file, this one takes the name `NAME.PID.json`, or
    /// `NAME.PID-2.json` and so on. Throws `Error` if it cannot be opened.
    explicit TraceFile(const std::string& path);
    TraceFile(const TraceFile&) = delete;
    TraceFile& operator=(const TraceFile&) = delete;
    ~TraceFile() { close(); }

    /// After a failure, which leaves its cause in `errno`, the file ends there, like one that a
    /// crash has cut short.
    bool write(std::string_view text);
    void close();

    /// Throws the `Error` for the cause in `errno`.
    [[noreturn]] void refuse() const;

private:
    std::string path_;
    int descriptor_ = -1;
};

} // namespace clsched::trace
