#include "report/reader.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <unordered_map>

namespace clsched::report {
namespace {

using Json = nlohmann::json;

class Reader {
public:
    explicit Reader(std::string name) : name_(std::move(name)) { intern(""); }

    Trace read(std::istream& file) {
        // Each event is dropped as soon as it is read, so the document is never held whole.
        const auto on_parsed = [&](int depth, Json::parse_event_t what, const Json& value) {
            using What = Json::parse_event_t;
            if ((depth == 0 && what != What::array_start && what != What::array_end) ||
                (depth == 1 && what != What::object_start && what != What::object_end) ||
                depth > 8) {
                refuse("it has something other than events");
            }
            if (depth == 1 && what == What::object_end) {
                add(value);
            }
            return depth != 1 || what != What::object_end;
        };
        try {
            [[maybe_unused]] const Json empty = Json::parse(file, on_parsed);
        } catch (const Json::parse_error& error) {
            // The file may have grown since its end was met. And a file system may fill what a
            // crash left unwritten with zeros.
            if (count_ == 0 || (!file.eof() && file.peek() > 0)) {
                refuse(fmt::format("it is not valid JSON at byte {}", error.byte));
            }
            trace_.cut_short = true;
        } catch (const Json::exception& error) {
            refuse(fmt::format("event {} is malformed: {}", count_, error.what()));
        }
        if (!known_) {
            refuse("it has no events");
        }
        return finish();
    }

private:
    [[noreturn]] void refuse(const std::string& why) const {
        throw std::runtime_error(known_ ? fmt::format("the trace '{}' is damaged: {}", name_, why)
                                        : fmt::format("'{}' is not a clsched trace; make one by "
                                                      "running a program with CLSCHED_TRACE=FILE",
                                                      name_));
    }

    std::uint32_t intern(const std::string& text) {
        const auto [entry, is_new] = numbers_.try_emplace(text, trace_.texts.size());
        if (is_new) {
            trace_.texts.push_back(text);
        }
        return entry->second;
    }

    void add(const Json& event) {
        static const Json none = Json::object();
        const Json& arguments = event.contains("args") ? event["args"] : none;
        const std::string phase = event.value("ph", "");
        if (count_++ == 0) {
            check_format(event.value("name", "") == "clsched" ? arguments.value("format", 0) : 0);
        } else if (phase == "M" && event.value("name", "") == "process_name") {
            processes_[event.at("pid")].name = arguments.at("name");
        } else if (phase == "M" && event.value("name", "") == "thread_name") {
            tracks_[event.at("tid")] = intern(arguments.at("name"));
        } else if (phase == "X" || phase == "B" || phase == "i") {
            add_slice(event, arguments);
        }
    }

    void check_format(int version) {
        if (version > trace::format_version) {
            throw std::runtime_error(fmt::format("the trace '{}' has format {}, from a newer "
                                                 "clsched; this one reads up to format {}",
                                                 name_, version, trace::format_version));
        }
        if (version < 1) {
            refuse("");
        }
        known_ = true;
    }

    void add_slice(const Json& json, const Json& arguments) {
        const auto* category = std::ranges::find(trace::category_names, json.value("cat", ""));
        if (category == trace::category_names.end()) {
            return;
        }
        Event event;
        event.category = static_cast<trace::Category>(category - trace::category_names.begin());
        event.track = tracks_[json.at("tid")];
        event.name = intern(json.at("name"));
        event.label = intern(arguments.value("label", ""));
        event.start = json.at("ts");
        event.end = event.start + json.value("dur", 0.0);
        event.assigned = std::min(arguments.value("assigned", event.start), event.start);
        event.first = arguments.value("begin", std::uint64_t{0});
        event.last = arguments.value("end", std::uint64_t{0});
        event.items = arguments.value("items", std::uint64_t{0});
        event.bytes = arguments.value("bytes", std::uint64_t{0});
        event.for_room = arguments.value("for_room", false);
        // Three centuries.
        if (event.start < 0 || event.end < event.start || event.end > 1e16) {
            refuse(fmt::format("event {} has an impossible time", count_));
        }
        last_ = std::max(last_, event.end);
        processes_[json.at("pid")].events.push_back(event);
    }

    Trace finish() {
        for (auto& [id, process] : processes_) {
            std::ranges::sort(process.events, {}, &Event::start);
            Event* state = nullptr;
            for (Event& event : process.events) {
                if (event.category == trace::Category::state) {
                    event.end = last_;
                    if (Event* earlier = std::exchange(state, &event)) {
                        earlier->end = event.start;
                    }
                }
            }
            (id == 0 ? trace_.host : trace_.devices.emplace_back()) = std::move(process);
        }
        return std::move(trace_);
    }

    std::string name_;
    Trace trace_;
    std::unordered_map<std::string, std::uint32_t> numbers_;
    std::map<std::uint64_t, Process> processes_;
    std::unordered_map<std::uint64_t, std::uint32_t> tracks_;
    std::size_t count_ = 0;
    bool known_ = false;
    double last_ = 0;
};

} // namespace

Trace read_trace(const std::filesystem::path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file || std::filesystem::is_directory(path)) {
        throw std::runtime_error(
            fmt::format("cannot read '{}': {}", path.string(),
                        std::generic_category().message(file ? EISDIR : errno)));
    }
    return Reader(path.string()).read(file);
}

} // namespace clsched::report
