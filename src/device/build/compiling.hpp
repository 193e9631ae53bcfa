#pragma once

#include "device/driver/context.hpp"
#include "work/source.hpp"

#include <span>
#include <string>

namespace clsched::device {

/// Builds `files`, which are the source's own or edited copies. The driver finds the headers in a
/// temporary folder, whose path depends only on their contents, so that its cache hits when it
/// should and only then. Throws `BuildError` or `DriverError`.
Owned<cl_program> compile(const Context& context, const work::Source& source,
                          std::span<const std::string> files, std::string options);

} // namespace clsched::device
