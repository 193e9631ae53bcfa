#include "kernels.hpp"

#include "grammar.hpp"

#include <fmt/ranges.h>

#include <map>

// NOLINTBEGIN(misc-no-recursion): phrases nest, to a limited depth.

namespace soundness {
namespace {

constexpr std::array<VendorCondition, 4> vendor_conditions{
    {{"__NV_CL_C_VERSION", "#ifdef __NV_CL_C_VERSION", {"", "120"}},
     {"__OPENCL_VERSION__", "#if __OPENCL_VERSION__ >= 200", {"120", "300"}},
     {"POCL_DEVICE_ADDRESS_BITS", "#if !defined(POCL_DEVICE_ADDRESS_BITS)", {"64", ""}},
     {"cl_amd_media_ops", "#ifndef cl_amd_media_ops", {"1", ""}}}};

constexpr std::string_view opencl_prelude = R"(
#define LOAD(p) ({ __auto_type value_ = *(p); keep(value_); value_; })
#define STORE(p, value) (*(p) = (value))
#define LOAD_VOLATILE(p) (*(volatile global int*)(p))
#define STORE_VOLATILE(p, value) (*(volatile global int*)(p) = (value))
#define USED(atomic) (atomic)
#define DIVISOR(x) (x)
#define PAIR(x, y) ((int2)((int)(x), (int)(y)))
#define SWAP2(v) ((v).yx)
#define ADD2(v, w) ((v) + (w))
#define LESS2(v, w) ((v) < (w))
#define MIN2(v, scalar) min(v, scalar)
#define COPY_IN(p, count, stride) async_work_group_strided_copy((local int*)0, p, count, stride, 0)
#define COPY_OUT(p, count) async_work_group_copy(p, (local int*)0, count, 0)
#define STORE_HALVES(at, p) vstore_half2_rte((float2)0, at, (global half*)(p))
#define STORE_PADDED_HALVES(at, p) vstorea_half3((float3)0, at, (global half*)(p))
#define TICK
#define GROUP(x, y, z) __attribute__((reqd_work_group_size(x, y, z)))
)";

/// The analyser rightly ignores a load whose value is not used, and the host does not.
constexpr std::string_view opencl_sinks = R"(
__attribute__((overloadable)) void keep(long value);
__attribute__((overloadable)) static void keep(Record value) { keep(value.x + value.y + value.z); }
)";

class KernelWriter {
public:
    KernelWriter(Dice& dice, const std::vector<VendorCondition>& conditions)
        : dice_(dice), conditions_(conditions), wildness_(dice.pick({0, 5, 15, 30, 50, 70})) {}

    RandomKernel write() && {
        kernel_.dimensions = dice_.pick({1U, 1U, 1U, 2U, 2U, 3U});
        const auto [type, size] = dice_.pick<std::pair<const char*, std::size_t>>(
            {{"uchar", 1}, {"short", 2}, {"uint", 4}, {"long", 8}});
        kernel_.element_sizes[2] = size;
        for (const char array : {'A', 'B', 'C', 'S'}) {
            homes_[array] = expand("$h", 2);
        }
        std::string body = ids();
        body += dice_.pick(
            {"", "", "", "  if (i >= count) return;\n", "  if (x >= n || y >= m) return;\n"});
        for (int count = dice_.between(1, 3); count > 0; --count) {
            body += expand("  $s\n", dice_.between(3, 6));
        }
        body += dice_.percent(40) ? expand("  STORE(a + ($A), sum);\n", 0) : "";
        const std::string group = require_group();
        kernel_.text = fmt::format(
            "kernel {}void NAME(global int* a, global int* b, global {}* c, global Record* s,\n"
            "    const global int* data, const global int* rows, int n, int m, int count, int k,\n"
            "    uint u, long big, Shape shape) {{\n  int sum = 0;\n{}}}\n",
            group, type, body);
        return std::move(kernel_);
    }

private:
    std::string require_group() {
        if (!dice_.percent(6)) {
            return "";
        }
        for (unsigned d = 0; d < 3; ++d) {
            kernel_.required_group.at(d) = d < kernel_.dimensions ? dice_.between(1, 4) : 1;
        }
        return fmt::format("GROUP({}) ", fmt::join(kernel_.required_group, ", "));
    }

    std::string ids() {
        const std::string type = expand("$t", 1);
        const char* id =
            dice_.pick({"get_global_id({0})", "get_global_id({0})", "get_global_id({0})",
                        "get_global_id({0}) - get_global_offset({0})",
                        "get_group_id({0}) * get_local_size({0}) + get_local_id({0})"});
        std::string text;
        for (unsigned d = 0; d < 3; ++d) {
            text +=
                fmt::format("  {} {} = {};\n", type, "xyz"[d], fmt::format(fmt::runtime(id), d));
        }
        constexpr std::array linear{"x", "y * n + x", "(z * m + y) * n + x"};
        return text + fmt::format("  {} i = {};\n", type, linear.at(kernel_.dimensions - 1));
    }

    std::string_view phrase_of(char letter, int depth) {
        const Rule& rule = rule_for(letter);
        if (depth <= 0 || rule.tame.empty()) {
            return dice_.pick(rule.leaves);
        }
        return dice_.pick(dice_.percent(wildness_) ? rule.wild : rule.tame);
    }

    std::string vendor_branches(int depth) {
        if (conditions_.empty()) {
            return expand("$s", depth);
        }
        kernel_.depends_on_vendor = true;
        const std::string test(dice_.pick(conditions_).test);
        return expand("{\n" + test + "\n  $s\n#else\n  $s\n#endif\n  }", depth);
    }

    std::string expand(std::string_view phrase, int depth, const std::string& outer_name = "") {
        const std::string name = fmt::format("v{}", names_++);
        const std::size_t scope = variables_.size();
        std::string text;
        for (std::size_t i = 0; i < phrase.size(); ++i) {
            if (phrase[i] != '$') {
                text += phrase[i] == '@' ? name : std::string(1, phrase[i]);
                continue;
            }
            switch (const char letter = phrase[++i]) {
            case '+': variables_.push_back(name); break;
            case '@': text += outer_name; break;
            case 'v': text += dice_.pick(variables_); break;
            case 'w': text += variables_.back(); break;
            case '?': text += vendor_branches(depth); break;
            default:
                text += homes_.contains(letter) ? "(" + homes_[letter] + ")"
                                                : expand(phrase_of(letter, depth), depth - 1, name);
            }
        }
        variables_.resize(scope);
        return text;
    }

    Dice& dice_;
    const std::vector<VendorCondition>& conditions_;
    /// The share of wild phrases, in percent.
    int wildness_;
    RandomKernel kernel_;
    std::map<char, std::string> homes_;
    std::vector<std::string> variables_{"y", "i", "x"};
    int names_ = 0;
};

} // namespace

RandomProgram::RandomProgram(Dice& dice, std::size_t count) {
    // Each condition doubles the analyser's runs, so most programs have none.
    const int wanted = dice.pick({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3});
    for (int first = dice.between(0, 3), i = 0; i < wanted; ++i) {
        conditions.push_back(vendor_conditions.at((first + i) % vendor_conditions.size()));
    }
    while (kernels.size() < count) {
        kernels.push_back(KernelWriter(dice, conditions).write());
        kernels.back().name = fmt::format("k{}", kernels.size() - 1);
    }
}

std::string RandomProgram::as_opencl() const {
    std::string text = fmt::format("{}{}{}", opencl_prelude, shared_text(), opencl_sinks);
    for (const RandomKernel& kernel : kernels) {
        std::string own = kernel.text;
        text += own.replace(own.find("NAME"), 4, kernel.name);
    }
    return text;
}

std::string_view shared_text() {
    return R"(
typedef struct { int x; short y, z; } Record;
typedef struct { int x, y; } Shape;
constant int table[5] = {0, -1, 1, 3, 2};
constant short grid[2][3] = {{1, 0, 5}, {2, 2, -2}};
constant uchar bytes[4] = {0, 3, 200, 1};
static int mirror(int at, int size) {
  if (at < 0) return -at;
  return at < size ? at : 2 * size - at;
}
static long twice(short value) { return value + value; }
static int steps(uint value) {
  int count = 0;
  for (; value > 0 && count < 6; value >>= 1) ++count;
  return count;
}
static global int* advanced(global int* p, long by) { return p + by; }
static void put(global int* p, size_t at, int value) { STORE(p + at, value); }
static void put_if(const global int* p, int at, int value) {
  if (value > 2) STORE((global int*)p + at, value);
}
)";
}

} // namespace soundness

// NOLINTEND(misc-no-recursion)
