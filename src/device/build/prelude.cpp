#include "device/build/prelude.hpp"

#include "device/driver/quirks.hpp"
#include "work/geometry.hpp"
#include "work/sharing.hpp"
#include "work/source.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

namespace clsched::device {
namespace {

using Packing = Variant::Packing;

constexpr unsigned word_bits = 31;
constexpr std::uint64_t word_mask = (std::uint64_t{1} << word_bits) - 1;
constexpr unsigned high_bits = 14;
constexpr std::uint64_t least_compiled_extent = std::uint64_t{1} << 44U;

constexpr std::array<std::string_view, 7> replaced{"work_dim",        "global_id",  "global_size",
                                                   "group_id",        "num_groups", "global_offset",
                                                   "global_linear_id"};

// Every name has the prefix, since the user's -D options apply here too. From OpenCL C 2.0 on, a
// driver may end a range with a smaller work-group, in which get_local_size is smaller too.
constexpr const char* basics = R"(
typedef __typeof__(sizeof(0)) clsched_size;
typedef unsigned int clsched_uint;
#define CLSCHED_INLINE __attribute__((__always_inline__))
#define CLSCHED_WORD(d) ((unsigned long)clsched_word(d))
#if (__OPENCL_C_VERSION__ >= 200 || defined(__OPENCL_CPP_VERSION__)) && CLSCHED_UNEVEN_GROUPS
#define CLSCHED_GROUP_SIZE get_enqueued_local_size
#else
#define CLSCHED_GROUP_SIZE get_local_size
#endif
)";

// get_global_id is rebuilt from the group's number, because a driver may add the offset in 32 bits.
constexpr const char* functions = R"(
CLSCHED_INLINE clsched_uint clsched_work_dim(void) { return CLSCHED_DIMENSIONS; }
CLSCHED_INLINE clsched_size clsched_global_offset(clsched_uint clsched_d) {
    return (clsched_size)(clsched_d == 0 ? CLSCHED_OFFSET_0 : clsched_d == 1 ? CLSCHED_OFFSET_1 :
                          clsched_d == 2 ? CLSCHED_OFFSET_2 : 0);
}
CLSCHED_INLINE clsched_size clsched_start(clsched_uint clsched_d) {
    return clsched_d == CLSCHED_AXIS ? (clsched_size)CLSCHED_FIRST : 0;
}
CLSCHED_INLINE clsched_size clsched_position(clsched_uint clsched_d) {
    return clsched_start(clsched_d) + CLSCHED_GROUP(clsched_d) * CLSCHED_GROUP_SIZE(clsched_d) +
           get_local_id(clsched_d);
}
CLSCHED_INLINE clsched_size clsched_global_id(clsched_uint clsched_d) {
    return clsched_global_offset(clsched_d) + clsched_position(clsched_d);
}
CLSCHED_INLINE clsched_size clsched_global_size(clsched_uint clsched_d) {
    return clsched_d == CLSCHED_AXIS ? (clsched_size)CLSCHED_EXTENT(clsched_d)
                                               : CLSCHED_SIZE(clsched_d);
}
CLSCHED_INLINE clsched_size clsched_group_id(clsched_uint clsched_d) {
    return clsched_start(clsched_d) / CLSCHED_GROUP_SIZE(clsched_d) + CLSCHED_GROUP(clsched_d);
}
CLSCHED_INLINE clsched_size clsched_num_groups(clsched_uint clsched_d) {
    return (clsched_global_size(clsched_d) - 1) / CLSCHED_GROUP_SIZE(clsched_d) + 1;
}
CLSCHED_INLINE clsched_size clsched_global_linear_id(void) {
    return (clsched_position(2) * clsched_global_size(1) + clsched_position(1)) *
               clsched_global_size(0) + clsched_position(0);
}
)";

// It lists the words in which `now` differs from `before`, as `work::Change`, and makes them equal.
// The count is checked because some drivers run a kernel although the zeroing before it failed.
constexpr const char* change_finder = R"(
__kernel void clsched_find_changes(__global const uint2* clsched_now, __global uint2* clsched_before,
                                   __global uint4* clsched_changes,
                                   clsched_uint clsched_words CLSCHED_COUNTER) {
    CLSCHED_COUNT_LAUNCH
    clsched_size clsched_i = get_global_id(0);
    if (clsched_i >= clsched_words) return;
    uint2 clsched_value = clsched_now[clsched_i];
    uint2 clsched_flips = clsched_value ^ clsched_before[clsched_i];
    if ((clsched_flips.s0 | clsched_flips.s1) == 0) return;
    clsched_before[clsched_i] = clsched_value;
    uchar8 clsched_bits = as_uchar8(as_uchar8(clsched_flips) != (uchar8)(0)) &
                          (uchar8)(1, 2, 4, 8, 16, 32, 64, 128);
    uchar4 clsched_four = clsched_bits.s0123 | clsched_bits.s4567;
    clsched_uint clsched_at = atomic_inc((volatile __global clsched_uint*)clsched_changes);
    if (clsched_at >= clsched_words) return;
    clsched_changes[1 + clsched_at] =
        (uint4)((clsched_uint)clsched_i,
                (clsched_uint)(clsched_four.s0 | clsched_four.s1 | clsched_four.s2 | clsched_four.s3),
                clsched_value);
}
)";

constexpr const char* one_task = R"(
#define CLSCHED_GROUP get_group_id
#define CLSCHED_SIZE get_global_size
)";

constexpr const char* fused_tasks = R"(
#define CLSCHED_GROUP(d) (d == 2 ? 0 : get_group_id(d))
#define CLSCHED_SIZE(d) (d == 2 ? 1 : get_global_size(d))
CLSCHED_INLINE clsched_size clsched_task(void) { return get_group_id(2); }
)";

/// Defines `clsched_word`, which reads one word of the offset.
const char* word_reader(const DeviceProperties& device) {
    if (!quirks::assumes_small_offsets(device)) {
        return "CLSCHED_INLINE clsched_uint clsched_word(clsched_uint clsched_d) {\n"
               "    return (clsched_uint)get_global_offset(clsched_d);\n}\n";
    }
    if (device.address_bits < 64 || !quirks::runs_on_host_cores(device)) {
        return "CLSCHED_INLINE clsched_uint clsched_word(clsched_uint clsched_d) {\n"
               "    volatile clsched_size clsched_hidden = get_global_offset(clsched_d);\n"
               "    return (clsched_uint)clsched_hidden;\n}\n";
    }
    // No address on the host has its top bits set, so this adds zero, but the optimiser cannot know
    // that or any bit of the sum. Unlike `volatile` it is computed once for a whole work-group.
    return "__constant char clsched_anchor = 0;\n"
           "CLSCHED_INLINE clsched_uint clsched_word(clsched_uint clsched_d) {\n"
           "    clsched_size clsched_address = (clsched_size)&clsched_anchor;\n"
           "    return (clsched_uint)(get_global_offset(clsched_d) +\n"
           "                  (clsched_address >> 57) * clsched_address);\n}\n";
}

/// Defines the parameter and the statement by which an entry point counts its launch.
const char* launch_counter_for(const DeviceProperties& device) {
    if (!quirks::hides_refused_launches(device)) {
        return "#define CLSCHED_COUNTER\n#define CLSCHED_COUNT_LAUNCH\n";
    }
    return R"(
#define CLSCHED_COUNTER , volatile __global clsched_uint* clsched_counter
#define CLSCHED_COUNT_LAUNCH if (clsched_is_first()) atomic_inc(clsched_counter);
CLSCHED_INLINE bool clsched_is_first(void) {
    return (get_group_id(0) | get_group_id(1) | get_group_id(2) |
            get_local_id(0) | get_local_id(1) | get_local_id(2)) == 0;
}
)";
}

unsigned field_bits(unsigned offsets) {
    return 3 * word_bits / (2 + offsets);
}

std::string field(unsigned number, const Variant& variant) {
    const unsigned bits = field_bits(variant.dimensions);
    const unsigned word = number * bits / word_bits;
    return fmt::format("((CLSCHED_WORD({}) | CLSCHED_WORD({}) << 31) >> {} & {}UL)", word,
                       std::min(word + 1, 2U), number * bits % word_bits,
                       (std::uint64_t{1} << bits) - 1);
}

std::array<std::size_t, 3> pack(const work::Grid& grid, std::uint64_t first) {
    const unsigned bits = field_bits(grid.dimensions);
    const std::array fields{first, grid.size.at(grid.split_axis), grid.offset[0], grid.offset[1],
                            grid.offset[2]};
    std::array<std::size_t, 3> words{};
    for (unsigned number = 0; number < 2 + grid.dimensions; ++number) {
        const unsigned word = number * bits / word_bits;
        const std::uint64_t value = (fields.at(number) & ((std::uint64_t{1} << bits) - 1))
                                    << (number * bits % word_bits);
        words.at(word) |= value & word_mask;
        words.at(std::min(word + 1, 2U)) |= value >> word_bits;
    }
    return words;
}

std::string job_functions(const DeviceProperties& device, const Variant& variant) {
    std::string text =
        fmt::format("#define CLSCHED_UNEVEN_GROUPS {:d}", quirks::may_run_uneven_groups(device)) +
        basics;
    text += word_reader(device);
    text += launch_counter_for(device);
    text += variant.fused ? fused_tasks : one_task;
    for (unsigned d = 0; d < 3; ++d) {
        text += fmt::format("#define CLSCHED_OFFSET_{} ({}UL + {})\n", d, variant.offset.at(d),
                            variant.packing == Packing::fields && d < variant.dimensions
                                ? field(2 + d, variant)
                                : "0");
    }
    text += fmt::format("#define CLSCHED_DIMENSIONS {}\n#define CLSCHED_AXIS {}\n",
                        variant.dimensions, variant.split_axis);
    if (variant.packing == Packing::plain) {
        text +=
            "#define CLSCHED_FIRST CLSCHED_WORD(0)\n#define CLSCHED_EXTENT(d) CLSCHED_WORD(1)\n";
    } else if (variant.packing == Packing::fields) {
        text += fmt::format("#define CLSCHED_FIRST {}\n#define CLSCHED_EXTENT(d) {}\n",
                            field(0, variant), field(1, variant));
    } else if (variant.packing == Packing::wide) {
        text += "#define CLSCHED_FIRST (CLSCHED_WORD(0) | (CLSCHED_WORD(2) & 0x3fff) << 31)\n"
                "#define CLSCHED_EXTENT(d) "
                "(CLSCHED_WORD(1) | (CLSCHED_WORD(2) >> 14 & 0x3fff) << 31)\n";
    } else {
        // Padding depends on the work-group, which is chosen after the build.
        text +=
            fmt::format("#define CLSCHED_FIRST (CLSCHED_WORD(0) | CLSCHED_WORD(1) << 31 | "
                        "(CLSCHED_WORD(2) & 3) << 62)\n"
                        "#define CLSCHED_EXTENT(d) ({}UL + (CLSCHED_WORD(2) >> 2 & 0x3ffffff))\n",
                        variant.extent);
    }
    return text + functions + (variant.finds_changes ? change_finder : "");
}

bool is_replaced(const work::Token& token) {
    return token.is_word() && token.text.starts_with("get_") &&
           std::ranges::count(replaced, token.text.substr(4)) > 0;
}

void rename_in(Rewrite& rewrite, std::size_t file) {
    const work::Lexed& lexed = rewrite.outline().files()[file];
    const auto rename = [&](work::Tokens tokens) {
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            // One that is pasted into a longer name stays.
            if (is_replaced(tokens[i]) && work::token_at(tokens, i - 1) != "##" &&
                work::token_at(tokens, i + 1) != "##") {
                rewrite.edits_of(file).replace(lexed.position_of(tokens[i].text), 3, "clsched");
            }
        }
    };
    rename(lexed.code);
    for (const work::Directive& directive : lexed.directives) {
        if (!directive.name().starts_with("include")) {
            rename(directive.tokens);
        }
    }
}

/// Source for OpenCL C 1.2 often defines get_global_linear_id itself. If the preprocessor keeps
/// such a definition, the name is the user's from its first declaration on.
void yield_to_own_functions(Rewrite& rewrite, std::size_t file) {
    const work::Lexed& lexed = rewrite.outline().files()[file];
    const work::Tokens code = lexed.code;
    for (std::size_t i = 1; i < code.size(); ++i) {
        if (!is_replaced(code[i]) || code[i].depth > 0 || work::token_at(code, i + 1) != "(") {
            continue;
        }
        const bool has_body =
            work::token_at(code, work::skip_attributes(code, work::skip_brackets(code, i + 1))) ==
            "{";
        const work::Tokens before = code.first(i).last(std::min<std::size_t>(i, 8));
        const bool overloads = std::ranges::count(before, "overloadable", &work::Token::text) > 0;
        // Any other prototype only repeats the built-in function's, and ours is not overloadable.
        if (overloads && !has_body) {
            rewrite.edits_of(file).insert(lexed.position_of(code[i].text), "clsched_spare_");
        }
        if (!overloads &&
            (has_body || std::ranges::count(before, "static", &work::Token::text) > 0 ||
             std::ranges::count(before, "inline", &work::Token::text) > 0)) {
            const std::string name(code[i].text.substr(4));
            // In C++ it is one more overload.
            rewrite.head += "#ifndef __cplusplus\n" +
                            set_aside("clsched_" + name, "clsched_own_" + name) + "#endif\n";
            rewrite.edits_of(file).insert(lexed.position_of(code[i].text),
                                          revive("clsched_" + name));
        }
    }
}

} // namespace

Variant variant_for(const work::Grid& grid) {
    const std::uint64_t extent = grid.unpadded.at(grid.split_axis);
    Variant variant{grid.dimensions, grid.split_axis, Packing::plain, 0, grid.offset};
    if (extent >= least_compiled_extent) {
        variant.packing = Packing::huge;
        variant.extent = extent;
    } else if (extent >> (word_bits - 1) != 0) {
        variant.packing = Packing::wide;
    }
    const unsigned bits = field_bits(grid.dimensions);
    // Half of the field is left for padding, which is at least 2^17: more than any work-group.
    if (grid.offset != work::Sizes{} && extent >> (bits - 1) == 0) {
        variant.packing = Packing::fields;
        for (std::uint64_t& part : variant.offset) {
            part = part >> bits << bits;
        }
    }
    return variant;
}

Variant variant_for(const detail::Step& step, const Range& range) {
    if (step.kernel->source->form != work::Source::Form::kernels) {
        return {};
    }
    Variant variant = variant_for(work::grid_of(step.range ? *step.range : range));
    variant.finds_changes = work::has_shared({&step, 1});
    return variant;
}

void add_prelude(const DeviceProperties& device, const Variant& variant, Rewrite& rewrite,
                 std::string& options) {
    std::string before;
    std::string after;
    for (const std::string_view name : replaced) {
        before += fmt::format("#pragma push_macro(\"clsched_{0}\")\n#undef clsched_{0}\n", name);
        // The macro is for names that are pasted together, or stand in files that only the driver
        // reads.
        after += fmt::format(
            "#pragma pop_macro(\"clsched_{0}\")\n#undef get_{0}\n#define get_{0} clsched_{0}\n",
            name);
        for (const char* flag : {"-D", "-D "}) {
            for (const char* next : {"(", "="}) {
                boost::replace_all(options, fmt::format("{}get_{}{}", flag, name, next),
                                   fmt::format("{}clsched_{}{}", flag, name, next));
            }
        }
    }
    rewrite.head += before + job_functions(device, variant) + after;
    for (std::size_t file = 0; file < rewrite.outline().files().size(); ++file) {
        rename_in(rewrite, file);
        yield_to_own_functions(rewrite, file);
    }
}

std::array<std::size_t, 3> launch_offset(const work::Grid& grid, std::uint64_t first) {
    if (variant_for(grid).packing == Packing::fields) {
        return pack(grid, first);
    }
    const std::uint64_t extent = grid.size.at(grid.split_axis);
    const std::uint64_t unpadded = grid.unpadded.at(grid.split_axis);
    if (unpadded >= least_compiled_extent) {
        return {first & word_mask, (first >> word_bits) & word_mask,
                ((extent - unpadded) << 2U) | (first >> (2 * word_bits))};
    }
    return {first & word_mask, extent & word_mask,
            ((extent >> word_bits) << high_bits) | (first >> word_bits)};
}

} // namespace clsched::device
