#pragma once

#include <filesystem>
#include <string>

namespace clsched::cli {

/// Prints what the kernels of a file do with each pointer. An empty `kernel` means all of them.
void explain_file(const std::filesystem::path& path, const std::string& options,
                  const std::string& kernel);

} // namespace clsched::cli
