#include "device/prelude.hpp"

#include "device/quirks.hpp"

#include <fmt/core.h>

namespace clsched::device {
namespace {

constexpr unsigned word_bits = 31;
constexpr std::uint64_t word_mask = (std::uint64_t{1} << word_bits) - 1;
constexpr unsigned high_bits = 14;
constexpr unsigned dimensions_shift = 2 * high_bits;

// Every name has the prefix, since the user's -D options apply here too. get_global_id is rebuilt
// from the group's number, because a driver may add the offset in 32 bits.
constexpr const char* functions = R"(
CLSCHED_INLINE uint clsched_work_dim(void) { return (uint)CLSCHED_WORD(2) >> 28; }
CLSCHED_INLINE size_t clsched_start(uint clsched_d) {
    return clsched_d == clsched_work_dim() - 1 ? (size_t)CLSCHED_FIRST : 0;
}
CLSCHED_INLINE size_t clsched_global_id(uint clsched_d) {
    return clsched_start(clsched_d) + get_group_id(clsched_d) * get_local_size(clsched_d) +
           get_local_id(clsched_d);
}
CLSCHED_INLINE size_t clsched_global_size(uint clsched_d) {
    return clsched_d == clsched_work_dim() - 1 ? (size_t)CLSCHED_EXTENT(clsched_d)
                                               : get_global_size(clsched_d);
}
CLSCHED_INLINE size_t clsched_group_id(uint clsched_d) {
    return clsched_start(clsched_d) / get_local_size(clsched_d) + get_group_id(clsched_d);
}
CLSCHED_INLINE size_t clsched_num_groups(uint clsched_d) {
    return clsched_global_size(clsched_d) / get_local_size(clsched_d);
}
CLSCHED_INLINE size_t clsched_global_offset(uint clsched_d) { return clsched_d & 0; }
CLSCHED_INLINE size_t clsched_global_linear_id(void) {
    return (clsched_global_id(2) * clsched_global_size(1) + clsched_global_id(1)) *
               clsched_global_size(0) + clsched_global_id(0);
}
)";

/// Defines `clsched_word`, which reads one word of the offset.
const char* word_reader(const Facts& device) {
    if (!quirks::assumes_small_offsets(device)) {
        return "CLSCHED_INLINE uint clsched_word(uint clsched_d) {\n"
               "    return (uint)get_global_offset(clsched_d);\n}\n";
    }
    if (device.address_bits < 64) {
        return "CLSCHED_INLINE uint clsched_word(uint clsched_d) {\n"
               "    volatile size_t clsched_hidden = get_global_offset(clsched_d);\n"
               "    return (uint)clsched_hidden;\n}\n";
    }
    // No address has its top bits set, so this adds zero, but the optimiser cannot know that or any
    // bit of the sum. Unlike `volatile` it is computed once for a whole work-group.
    return "__constant char clsched_anchor = 0;\n"
           "CLSCHED_INLINE uint clsched_word(uint clsched_d) {\n"
           "    size_t clsched_address = (size_t)&clsched_anchor;\n"
           "    return (uint)(get_global_offset(clsched_d) +\n"
           "                  (clsched_address >> 57) * clsched_address);\n}\n";
}

} // namespace

std::string prelude(const Facts& device, std::uint64_t compiled_extent) {
    std::string text = "#define CLSCHED_INLINE __attribute__((__always_inline__))\n"
                       "#define CLSCHED_WORD(d) ((ulong)clsched_word(d))\n";
    text += word_reader(device);
    if (compiled_extent == 0) {
        text += "#define CLSCHED_FIRST (CLSCHED_WORD(0) | (CLSCHED_WORD(2) & 0x3fff) << 31)\n"
                "#define CLSCHED_EXTENT(d) "
                "(CLSCHED_WORD(1) | (CLSCHED_WORD(2) >> 14 & 0x3fff) << 31)\n";
    } else {
        // Padding depends on the work-group, which is chosen after the build.
        text +=
            fmt::format("#define CLSCHED_FIRST (CLSCHED_WORD(0) | CLSCHED_WORD(1) << 31 | "
                        "(CLSCHED_WORD(2) & 3) << 62)\n"
                        "#define CLSCHED_EXTENT(d) ({}UL + (CLSCHED_WORD(2) >> 2 & 0x3ffffff))\n",
                        compiled_extent);
    }
    text += functions;
    for (const char* name : {"work_dim", "global_id", "global_size", "group_id", "num_groups",
                             "global_offset", "global_linear_id"}) {
        text += fmt::format("#undef get_{0}\n#define get_{0} clsched_{0}\n", name);
    }
    return text;
}

std::array<std::size_t, 3> launch_offset(const work::Work& work, std::uint64_t first) {
    const std::uint64_t extent = work.size.at(work.last());
    const std::uint64_t unpadded = work.unpadded.at(work.last());
    const std::uint64_t dimensions = std::uint64_t{work.dimensions} << dimensions_shift;
    if (unpadded >= least_compiled_extent) {
        return {first & word_mask, (first >> word_bits) & word_mask,
                dimensions | ((extent - unpadded) << 2U) | (first >> (2 * word_bits))};
    }
    return {first & word_mask, extent & word_mask,
            dimensions | ((extent >> word_bits) << high_bits) | (first >> word_bits)};
}

} // namespace clsched::device
