#pragma once

// Makes the work-item functions answer for the job rather than the launch. Helper functions cannot
// see a kernel's arguments, and OpenCL 1.2 has no writable globals, so what they need travels in
// the launch's global offset: three words of 31 bits, since NVIDIA truncates anything longer.

#include "device/build/rewriting.hpp"
#include "device/driver/properties.hpp"
#include "work/bound_task.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace clsched::device {

/// What is compiled in about a range, in a build of its own: what does not fit those words, and
/// what would cost every work-item time to decode.
struct Variant {
    enum class Packing : std::uint8_t {
        /// The launch's start and the range's extent have a word each.
        plain,
        /// The third word holds their upper bits.
        wide,
        /// From 2^44 indices on they no longer both fit, and the extent is compiled in.
        huge,
        /// For a short range with an offset: the words are cut into fields, for those two and for
        /// the offset in each dimension.
        fields,
    };

    unsigned dimensions = 1;
    unsigned split_axis = 0;
    Packing packing = Packing::plain;
    std::uint64_t extent = 0;
    /// What of the offset is not in such a field.
    work::Sizes offset{};
    /// One launch runs many tasks of one or two dimensions, which lie along the third.
    bool fused = false;
    /// The program has the kernel that finds what a chunk has changed in a `shared` array.
    bool finds_changes = false;

    friend bool operator==(const Variant&, const Variant&) = default;
};

inline constexpr const char* change_finder_name = "clsched_find_changes";

Variant variant_for(const work::Grid& grid);
/// The build that a step needs in a job over this range.
Variant variant_for(const detail::Step& step, const Range& range);

/// Adds the job's work-item functions, and renames the driver's to them throughout the text and
/// the build options. So the user's own macros and functions of those names mean what they did.
void add_prelude(const DeviceProperties& device, const Variant& variant, Rewrite& rewrite,
                 std::string& options);

/// The global offset of a launch that starts at index `first` along the split axis.
std::array<std::size_t, 3> launch_offset(const work::Grid& grid, std::uint64_t first);

} // namespace clsched::device
