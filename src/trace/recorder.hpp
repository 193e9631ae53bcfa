#pragma once

#include "support/threads.hpp"
#include "trace/format.hpp"
#include "trace/trace_file.hpp"

#include <clsched/devices.hpp>

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

// NOLINTBEGIN(readability-redundant-member-init): lets designated initialisers skip members.

namespace clsched::trace {

/// In place of a device's position among the scheduler's.
inline constexpr std::size_t on_host = SIZE_MAX;

/// Times are on `support::now()`'s scale.
struct Slice {
    enum class Arrow : char { none = 0, starts = 's', passes = 't', ends = 'f' };

    Category category = Category::kernel;
    std::string_view name{};
    double start = 0;
    double end = 0;
    /// Which of the device's queues of this category.
    unsigned queue = 0;
    std::string_view label{};
    /// Indices of the range's last dimension.
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    /// Only those whose results were kept, and each in one slice only.
    std::uint64_t items = 0;
    std::uint64_t bytes = 0;
    /// When its device was given the work.
    double assigned = 0;
    /// It moves data only because the device's memory is short.
    bool for_room = false;
    Arrow arrow = Arrow::none;
    std::uint64_t batch = 0;
};

/// Writes a trace file as things happen, on a thread of its own. Thread-safe.
class Recorder : public std::enable_shared_from_this<Recorder> {
public:
    /// Use `make_shared`. Throws `Error` if the file cannot be written.
    Recorder(const std::string& path, std::span<const DeviceInfo> devices);

    void add(std::size_t device, Slice slice);
    void mark(std::size_t device, std::string_view name, std::string_view text = {});
    /// Unlike the others, only for one thread at a time.
    void set_state(std::size_t device, State state);
    /// Completes the file, unless that has stopped taking data. Whatever comes later is ignored.
    void close();

private:
    struct Track {
        int id = 0;
        double end = 0;
    };

    void add_slice(std::size_t device, Slice& slice, std::string_view name,
                   std::string_view arguments);
    Track& track_for(std::size_t device, Category category, unsigned queue, double start);
    [[nodiscard]] double stamp(double time) const { return 1e6 * (time - origin_); }
    void append(const auto& write);
    void write_out();

    const double origin_;
    TraceFile file_;
    /// When the file last took something.
    std::atomic<double> written_at_ = 0;
    std::condition_variable completed_;
    support::Threads writer_{"clsched-trace", 1};

    std::mutex mutex_;
    std::string text_;
    std::map<std::tuple<std::size_t, Category, unsigned>, std::vector<Track>> tracks_;
    std::vector<std::optional<State>> states_;
    int track_count_ = 0;
    bool write_is_due_ = false;
    bool overflowed_ = false;
    bool closed_ = false;
    bool complete_ = false;
};

/// Records the time from here to the end of its scope, if there is a recorder.
class Span {
public:
    Span(Recorder* recorder, std::size_t device, const Slice& slice);
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span();

private:
    Recorder* recorder_;
    std::size_t device_;
    Slice slice_;
};

} // namespace clsched::trace

// NOLINTEND(readability-redundant-member-init)
