#pragma once

// Lets a kernel index a slice with job-wide indices, by moving each buffer pointer before the
// kernel's code sees it. Either way below, the kernel that is launched takes the user's parameters
// and then one struct with a signed byte offset for each buffer. The prelude may add a
// count of launches to that.

#include "work/signature.hpp"

#include <span>
#include <string>

namespace clsched::device {

/// The types of those structs. It goes before the user's text.
std::string offset_types(std::span<const work::Signature> kernels);

/// A kernel that calls the user's. It works however that one was written, macros included.
std::string wrapper_for(const work::Signature& kernel);
std::string wrapper_name(const work::Signature& kernel);

/// Edits the kernels' definitions themselves, for those that may not be called. No line moves.
/// A definition that is not spelled out in `text` is left as it is, so the caller must count the
/// built kernel's parameters.
std::string edit_in_place(const std::string& text, std::span<const work::Signature> kernels);

std::size_t buffer_count(const work::Signature& kernel);

} // namespace clsched::device
