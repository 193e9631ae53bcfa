#include "report/page.hpp"

#include "report/page_text.hpp"
#include "report/summary.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>

namespace clsched::report {
namespace {

/// JSON that cannot end the script element that it stands in.
std::string embedded(const nlohmann::json& value) {
    return boost::replace_all_copy(
        value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), "<", "\\u003c");
}

/// Rows of whole numbers, written out directly: a million of them as JSON values would take a
/// gigabyte. A row starts with the nanoseconds since the one before ended, and its length.
class Series {
public:
    Series(std::string_view kind, double origin)
        : origin_(origin), text_(fmt::format(R"({{"kind":"{}","rows":[)", kind)) {}

    void add(const Interval& interval, std::initializer_list<std::uint64_t> details) {
        const long long start = std::max(std::llround(1e3 * (interval.start - origin_)), end_);
        const long long end = std::max(std::llround(1e3 * (interval.end - origin_)), start);
        const auto out = std::back_inserter(text_);
        fmt::format_to(out, "{}{},{}", text_.back() == '[' ? "" : ",", start - end_, end - start);
        for (const std::uint64_t detail : details) {
            fmt::format_to(out, ",{}", detail);
        }
        end_ = end;
        width_ = 2 + details.size();
    }

    [[nodiscard]] std::string text() const {
        return fmt::format(R"({}],"width":{}}})", text_, width_);
    }

private:
    double origin_;
    std::string text_;
    long long end_ = 0;
    std::size_t width_ = 2;
};

std::string track_of(std::string_view name, const std::vector<std::string>& series) {
    return fmt::format(R"({{"name":{},"series":[{}]}})", embedded(name), fmt::join(series, ","));
}

std::string group_of(const Trace& trace, const Process& process, const DeviceAnalysis* analysis,
                     double origin) {
    std::map<std::pair<trace::Category, std::string_view>, Series> by_track;
    for (const Event& event : process.events) {
        if (event.category != trace::Category::state) {
            by_track
                .try_emplace({event.category, trace.texts[event.track]},
                             trace::name_of(event.category), origin)
                .first->second.add({event.start, event.end},
                                   {event.name, event.label, event.first,
                                    event.last - std::min(event.first, event.last), event.bytes});
        }
    }
    std::vector<std::string> tracks;
    if (analysis != nullptr) {
        std::vector<std::string> causes;
        for (std::size_t cause = 0; cause < cause_texts.size(); ++cause) {
            Series series(cause_texts.at(cause).name, origin);
            for (const Interval& part : analysis->idle.at(cause).parts()) {
                series.add(part, {});
            }
            causes.push_back(series.text());
        }
        tracks.push_back(track_of("idle", causes));
    }
    for (const auto& [key, series] : by_track) {
        tracks.push_back(track_of(key.second, {series.text()}));
    }
    return fmt::format(R"({{"name":{},"tracks":[{}]}})", embedded(process.name),
                       fmt::join(tracks, ","));
}

} // namespace

void write_page(const Trace& trace, const Analysis& analysis, const std::filesystem::path& path) {
    constexpr std::string_view slot = "DATA";
    const std::string_view page = page_text;
    std::ofstream file(path, std::ios::binary);
    file << page.substr(0, page.find(slot))
         << fmt::format(R"({{"summary":{},"length":{},"texts":{},"groups":[)",
                        embedded(summary_of(analysis)),
                        std::llround(1e3 * (analysis.run.end - analysis.run.start)),
                        embedded(trace.texts));
    for (std::size_t i = 0; i < trace.devices.size(); ++i) {
        file << group_of(trace, trace.devices[i], &analysis.devices[i], analysis.run.start) << ',';
    }
    file << group_of(trace, trace.host, nullptr, analysis.run.start) << "]}"
         << page.substr(page.find(slot) + slot.size());
    file.close();
    if (!file) {
        throw std::runtime_error(fmt::format("cannot write '{}': {}", path.string(),
                                             std::generic_category().message(errno)));
    }
}

} // namespace clsched::report
