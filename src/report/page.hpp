#pragma once

#include "report/analysis.hpp"

#include <filesystem>

namespace clsched::report {

/// One HTML file that needs no other. Throws `std::runtime_error` if it cannot be written.
void write_page(const Trace& trace, const Analysis& analysis, const std::filesystem::path& path);

} // namespace clsched::report
