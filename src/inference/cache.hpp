#pragma once

// The analyser's results on disk. Whatever goes wrong there only means a miss.

#include <optional>
#include <string>
#include <string_view>

namespace clsched::inference {

/// `inputs` is all that a result depends on.
std::string cache_key(std::string_view inputs);

std::optional<std::string> read_cached(const std::string& key);
void write_cached(const std::string& key, std::string_view result);

} // namespace clsched::inference
