#pragma once

#include "work/source.hpp"

#include <filesystem>
#include <string>

namespace clsched::work {

/// Reads a kernel file with the files that it includes from beside it spliced in. Drivers are not
/// left to find them: they split `-I` paths at spaces, their caches miss changes to included
/// files, and a remote one has no access to this disk.
Source read_source(const std::filesystem::path& path, std::string options);

} // namespace clsched::work
