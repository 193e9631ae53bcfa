#include "trace/recorder.hpp"

#include "support/bytes.hpp"
#include "support/clock.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cerrno>

namespace clsched::trace {
namespace {

/// This much is lost in a crash.
constexpr double write_interval = 0.02;
/// Past this the disk is not keeping up, and events are dropped rather than hoarded or waited for.
constexpr std::size_t most_unwritten = 32 * mib;
constexpr std::size_t most_lanes = 32;
/// At the end, a file that takes not even one portion for this long is given up.
constexpr double patience_at_close = 3;
constexpr std::size_t portion = 64 * kib;

std::string as_json(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// The host is process 0.
std::size_t process_of(std::size_t device) {
    return device + 1;
}

std::string title_of(Category category, unsigned queue) {
    switch (category) {
    case Category::upload: return "write queue";
    case Category::kernel:
        return queue == 0 ? "exec queue" : fmt::format("exec queue {}", queue + 1);
    case Category::download: return queue == 0 ? "read queue" : "read queue for buffers";
    case Category::copy: return "host copies";
    case Category::build: return "builds";
    case Category::memory: return "waits for memory";
    case Category::step: return "host steps";
    case Category::source: return "stream source";
    case Category::sink: return "stream sink";
    case Category::window: return "stream window full";
    case Category::state: return "scheduler's view";
    case Category::mark: break;
    }
    return "marks";
}

bool is_queue(Category category) {
    return category == Category::upload || category == Category::kernel ||
           category == Category::download;
}

} // namespace

Recorder::Recorder(const std::string& path, std::span<const DeviceInfo> devices)
    : origin_(support::now()), file_(path), states_(devices.size()) {
    // Each event ends a line, and the comma comes with the next, so that any prefix can be read.
    std::string head =
        fmt::format(R"([{{"name":"clsched","ph":"M","pid":0,"args":{{"format":{}}}}})"
                    "\n",
                    format_version);
    const auto name_process = [&](std::size_t device, const std::string& name) {
        head += fmt::format(R"(,{{"name":"process_name","ph":"M","pid":{},"args":{{"name":{}}}}})"
                            "\n",
                            process_of(device), as_json(name));
    };
    name_process(on_host, "host");
    for (std::size_t i = 0; i < devices.size(); ++i) {
        name_process(i, fmt::format("device {} ({})", devices[i].index, devices[i].name));
    }
    writer_.start();
    // A pipe whose reader has left already is no different from one whose reader leaves later.
    if (!file_.write(head) && errno != EPIPE) {
        file_.refuse();
    }
}

/// A viewer needs the slices of a track apart, so those that overlap get a lane each. On a queue
/// they only seem to, by the error in its clock.
Recorder::Track& Recorder::track_for(std::size_t device, Category category, unsigned queue,
                                     double start) {
    std::vector<Track>& lanes = tracks_[{device, category, queue}];
    const auto earliest = std::ranges::min_element(
        lanes, {}, [&](const Track& lane) { return std::max(lane.end, start); });
    if (earliest != lanes.end() &&
        (earliest->end <= start || is_queue(category) || lanes.size() == most_lanes)) {
        return *earliest;
    }
    // Viewers sort tracks by their numbers.
    const int id = (1'000'000 * (static_cast<int>(category) + 1)) + ++track_count_;
    fmt::format_to(std::back_inserter(text_),
                   R"(,{{"name":"thread_name","ph":"M","pid":{},"tid":{},"args":{{"name":"{}"}}}})"
                   "\n",
                   process_of(device), id, title_of(category, queue));
    return lanes.emplace_back(Track{id, 0});
}

/// Calls `write` under the lock, to add events to the text. They are dropped if the disk is behind
/// or the host has no memory, and the trace then says so.
void Recorder::append(const auto& write) {
    const std::scoped_lock lock(mutex_);
    if (closed_) {
        return;
    }
    if (!std::exchange(write_is_due_, true)) {
        writer_.post([self = shared_from_this()] {
            self->writer_.set_alarm(support::now() + write_interval, [self] { self->write_out(); });
        });
    }
    if (text_.size() > most_unwritten) {
        overflowed_ = true;
        return;
    }
    try {
        write();
    } catch (const std::bad_alloc&) {
        // Each event ends a line, and is written whole or not at all.
        text_.resize(text_.rfind('\n') + 1);
        overflowed_ = true;
    }
}

void Recorder::write_out() {
    std::unique_lock lock(mutex_);
    const std::string text = std::exchange(text_, {});
    write_is_due_ = false;
    const bool overflowed = std::exchange(overflowed_, false);
    lock.unlock();
    for (std::size_t at = 0;
         at < text.size() && file_.write(std::string_view(text).substr(at, portion));
         at += portion) {
        written_at_ = support::now();
    }
    if (overflowed) {
        mark(on_host, overflow_mark);
    }
}

void Recorder::add(std::size_t device, Slice slice) try {
    fmt::memory_buffer arguments;
    const auto add_argument = [&](bool wanted, const char* name, const auto& value) {
        if (wanted) {
            fmt::format_to(std::back_inserter(arguments), "{}\"{}\":{}",
                           arguments.size() == 0 ? "" : ",", name, value);
        }
    };
    add_argument(!slice.label.empty(), "label", slice.label.empty() ? "" : as_json(slice.label));
    add_argument(slice.last > slice.first, "begin", slice.first);
    add_argument(slice.last > slice.first, "end", slice.last);
    add_argument(slice.items > 0, "items", slice.items);
    add_argument(slice.bytes > 0, "bytes", slice.bytes);
    add_argument(slice.assigned > 0, "assigned", std::llround(stamp(slice.assigned)));
    add_argument(slice.for_room, "for_room", true);
    const std::string name = as_json(slice.name);

    append([&] { add_slice(device, slice, name, {arguments.data(), arguments.size()}); });
} catch (const std::bad_alloc&) {
    append([&] { overflowed_ = true; });
}

void Recorder::add_slice(std::size_t device, Slice& slice, std::string_view name,
                         std::string_view arguments) {
    Track& track = track_for(device, slice.category, slice.queue, slice.start);
    slice.start = std::max({slice.start, track.end, origin_});
    track.end = std::max(slice.end, slice.start);
    // Whole nanoseconds, so that rounding makes no slice overlap the next.
    const auto from = static_cast<std::uint64_t>(1e3 * stamp(slice.start));
    const std::uint64_t length = static_cast<std::uint64_t>(1e3 * stamp(track.end)) - from;
    const auto out = std::back_inserter(text_);
    fmt::format_to(
        out,
        R"(,{{"name":{},"cat":"{}","ph":"X","pid":{},"tid":{},"ts":{}.{:03},"dur":{}.{:03},"args":{{{}}}}})"
        "\n",
        name, name_of(slice.category), process_of(device), track.id, from / 1000, from % 1000,
        length / 1000, length % 1000, arguments);
    if (slice.arrow != Slice::Arrow::none) {
        const std::uint64_t within = from + (length / 2);
        fmt::format_to(
            out,
            R"(,{{"name":"batch","cat":"flow","ph":"{}","bp":"e","id":{},"pid":{},"tid":{},"ts":{}.{:03}}})"
            "\n",
            static_cast<char>(slice.arrow), slice.batch, process_of(device), track.id,
            within / 1000, within % 1000);
    }
}

void Recorder::mark(std::size_t device, std::string_view name, std::string_view text) {
    append([&] {
        const int track = track_for(device, Category::mark, 0, 0).id;
        fmt::format_to(
            std::back_inserter(text_),
            R"(,{{"name":"{}","cat":"mark","ph":"i","s":"t","pid":{},"tid":{},"ts":{:.3f},"args":{{"label":{}}}}})"
            "\n",
            name, process_of(device), track, stamp(support::now()), as_json(text));
    });
}

/// As a beginning and later an end, so that a run which is killed shows what it was stuck on.
void Recorder::set_state(std::size_t device, State state) {
    if (states_[device] == state) {
        return;
    }
    append([&] {
        const int track = track_for(device, Category::state, 0, 0).id;
        const std::string where = fmt::format(R"("pid":{},"tid":{},"ts":{:.3f})",
                                              process_of(device), track, stamp(support::now()));
        text_ += fmt::format("{}"
                             R"(,{{"name":"{}","cat":"state","ph":"B",{}}})"
                             "\n",
                             states_[device] ? R"(,{"ph":"E",)" + where + "}\n" : "",
                             state_names.at(static_cast<std::size_t>(state)), where);
        states_[device] = state;
    });
}

void Recorder::close() {
    append([&] {
        for (std::size_t device = 0; device < states_.size(); ++device) {
            if (states_[device]) {
                const int track = track_for(device, Category::state, 0, 0).id;
                text_ += fmt::format(R"(,{{"ph":"E","pid":{},"tid":{},"ts":{:.3f}}})"
                                     "\n",
                                     process_of(device), track, stamp(support::now()));
            }
        }
    });
    std::unique_lock lock(mutex_);
    closed_ = true;
    written_at_ = support::now();
    writer_.post([self = shared_from_this()] {
        self->writer_.cancel_alarm();
        self->write_out();
        self->file_.write("]\n");
        self->file_.close();
        const std::scoped_lock own(self->mutex_);
        self->complete_ = true;
        self->completed_.notify_all();
    });
    while (!complete_ && support::now() < written_at_ + patience_at_close) {
        completed_.wait_until(lock, support::to_time_point(written_at_ + patience_at_close));
    }
    const double deadline = complete_ ? HUGE_VAL : 0;
    lock.unlock();
    writer_.join(deadline);
}

Span::Span(Recorder* recorder, std::size_t device, const Slice& slice)
    : recorder_(recorder), device_(device), slice_(slice) {
    slice_.start = recorder == nullptr ? 0 : support::now();
}

Span::~Span() {
    if (recorder_ != nullptr) {
        slice_.end = support::now();
        recorder_->add(device_, slice_);
    }
}

} // namespace clsched::trace
