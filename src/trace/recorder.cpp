#include "trace/recorder.hpp"

#include "support/bytes.hpp"
#include "support/clock.hpp"

#include <clsched/error.hpp>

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
    : origin_(support::now()), file_(std::fopen(path.c_str(), "wb")), states_(devices.size()) {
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
    if (!file_ || std::fputs(head.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
        throw Error(
            errc::invalid_argument,
            fmt::format("cannot write the trace '{}': {}; check Options::trace or CLSCHED_TRACE",
                        path, std::generic_category().message(errno)));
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

bool Recorder::has_room() {
    if (closed_) {
        return false;
    }
    if (!std::exchange(write_is_due_, true)) {
        writer_.post([self = shared_from_this()] {
            self->writer_.set_alarm(support::now() + write_interval, [self] { self->write_out(); });
        });
    }
    overflowed_ |= text_.size() > most_unwritten;
    return text_.size() <= most_unwritten;
}

void Recorder::write_out() {
    std::unique_lock lock(mutex_);
    const std::string text = std::exchange(text_, {});
    write_is_due_ = false;
    const bool overflowed = std::exchange(overflowed_, false);
    lock.unlock();
    // After a failed write the file ends there, like one that a crash has cut short.
    if (file_ && (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
                  std::fflush(file_.get()) != 0)) {
        file_ = nullptr;
    }
    if (overflowed) {
        mark(on_host, overflow_mark);
    }
}

void Recorder::add(std::size_t device, Slice slice) {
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

    const std::scoped_lock lock(mutex_);
    if (!has_room()) {
        return;
    }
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
        length / 1000, length % 1000, std::string_view(arguments.data(), arguments.size()));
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
    const std::scoped_lock lock(mutex_);
    if (has_room()) {
        const int track = track_for(device, Category::mark, 0, 0).id;
        fmt::format_to(
            std::back_inserter(text_),
            R"(,{{"name":"{}","cat":"mark","ph":"i","s":"t","pid":{},"tid":{},"ts":{:.3f},"args":{{"label":{}}}}})"
            "\n",
            name, process_of(device), track, stamp(support::now()), as_json(text));
    }
}

/// As a beginning and later an end, so that a run which is killed shows what it was stuck on.
void Recorder::set_state(std::size_t device, State state) {
    const std::scoped_lock lock(mutex_);
    if (states_[device] == state || !has_room()) {
        return;
    }
    const int track = track_for(device, Category::state, 0, 0).id;
    const std::string where = fmt::format(R"("pid":{},"tid":{},"ts":{:.3f})", process_of(device),
                                          track, stamp(support::now()));
    if (std::exchange(states_[device], state)) {
        text_ += R"(,{"ph":"E",)" + where + "}\n";
    }
    fmt::format_to(std::back_inserter(text_),
                   R"(,{{"name":"{}","cat":"state","ph":"B",{}}})"
                   "\n",
                   state_names.at(static_cast<std::size_t>(state)), where);
}

void Recorder::close() {
    {
        const std::scoped_lock lock(mutex_);
        for (std::size_t device = 0; device < states_.size(); ++device) {
            if (states_[device]) {
                const int track = track_for(device, Category::state, 0, 0).id;
                text_ += fmt::format(R"(,{{"ph":"E","pid":{},"tid":{},"ts":{:.3f}}})"
                                     "\n",
                                     process_of(device), track, stamp(support::now()));
            }
        }
        text_ += "]\n";
        closed_ = true;
    }
    writer_.post([this] {
        writer_.cancel_alarm();
        write_out();
        file_ = nullptr;
    });
    writer_.join(HUGE_VAL);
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
