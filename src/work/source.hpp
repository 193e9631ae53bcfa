#pragma once

#include "work/survey.hpp"
#include "work/variables.hpp"

#include <clsched/detail/code.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace clsched::detail {

class Tuning;

/// What a `Program` holds, or what stands for the functions of a host or library step.
struct Source {
    enum class Form : std::uint8_t { kernels, host, library };

    /// The program's text, and then the headers that it may include, as they were when it was
    /// made. Each starts with a `#line` that keeps the user's file name, and includes the others
    /// by `work::header_name`.
    std::vector<std::string> files;
    std::string options;
    /// For messages.
    std::string name;
    std::size_t hash = 0;
    /// Where the driver should look for headers after the options' folders. Empty unless the
    /// driver has to find them itself.
    std::string folder;

    /// An equal source is the same program: the driver reads no other file, and the kernels keep
    /// nothing between launches.
    bool interchangeable = false;
    /// Otherwise only the driver can tell what it includes.
    bool has_all_files = false;
    /// Those that may outlive a launch and be written, in any branch of it.
    std::vector<work::Variable> variables;
    work::Survey survey;

    Form form = Form::kernels;
    /// Makes a library step's state.
    Setup setup;

    /// Set if its build options are a function's. A job then runs what that makes of it.
    std::shared_ptr<Tuning> tuning;
    /// By `DeviceInfo::index`, where options differ: what each device builds. This source then only
    /// says what may hold for any of them.
    std::map<std::size_t, std::shared_ptr<const Source>> for_device;
};

} // namespace clsched::detail

namespace clsched::work {

using detail::Source;

inline constexpr std::size_t largest_source = std::size_t{64} << 20U;

inline bool same_program(const Source& a, const Source& b) {
    return &a == &b ||
           (a.interchangeable && a.files == b.files && a.options == b.options && a.name == b.name);
}

/// What `Source::files[index]` is included as.
std::string header_name(std::size_t index);

/// Drops what editors add, such as byte order marks, and makes every line end in "\n". Throws
/// `Error` if it is not text.
std::string clean_text(std::string_view text, std::string_view name);

/// Makes the next line count as line `line` of `file`.
std::string line_directive(std::size_t line, std::string_view file);

/// Puts the user's file names and lines where a log says `name:N` for line N of `text`.
std::string restore_locations(std::string_view log, std::string_view text, std::string_view name);

} // namespace clsched::work
