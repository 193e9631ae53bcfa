// Every pairing of a host type with a parameter's type, for values and for arrays.

#include "devices/fixture.hpp"

#include <CL/cl_platform.h>

#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <map>

namespace test {
namespace {

using namespace clsched;

/// `keep_T` stores its value. `last_T` gives the last number of its second element.
constexpr const char* kernels_by_type = R"(
    typedef struct { int id; float weight; } Cell;
    typedef struct { float weight; int id; } Swapped;
    typedef struct { short tag; float weight; } Padded;
    typedef struct { float x, y, z; } Point;
    #define BOTH(T, last) \
        kernel void keep_##T(T value, global T* y) { *y = value; } \
        kernel void last_##T(global const T* x, global float* y) { *y = x[1] last; }
    BOTH(char, ) BOTH(uchar, ) BOTH(short, ) BOTH(ushort, ) BOTH(int, ) BOTH(uint, )
    BOTH(long, ) BOTH(ulong, ) BOTH(float, )
    BOTH(uchar4, .w) BOTH(int2, .y) BOTH(float2, .y) BOTH(float3, .z) BOTH(float4, .w)
    BOTH(Cell, .weight) BOTH(Swapped, .id) BOTH(Padded, .weight) BOTH(Point, .z)
    kernel void last_half(global const half* x, global float* y) { *y = vload_half(1, x); }
    #ifdef cl_khr_fp64
    BOTH(double, )
    #endif
)";

struct Cell {
    std::int32_t id;
    float weight;
};

struct Padded {
    std::int16_t tag;
    float weight;
};

struct Point {
    float x, y, z;
};

template <class T>
struct Weighted {
    T id;
    float weight;
};

/// Its members are hidden, so only its size can be checked.
class Opaque {
public:
    Opaque(float first, float second) : first_(first), second_(second) {}
    [[nodiscard]] float sum() const { return first_ + second_; }

private:
    float first_;
    float second_;
};

struct Types : OnDevices {
    /// False if the job is refused, which must name the argument.
    bool is_taken(const Task& task) {
        try {
            scheduler.submit(1, task, {.devices = 0}).wait();
            return true;
        } catch (const Error& error) {
            EXPECT_TRUE(throws([&] { throw error; }, errc::invalid_argument, {"argument 1"}));
            return false;
        }
    }

    /// What arrives, as so many `T`s.
    template <class T, std::size_t N = 1>
    std::optional<std::array<T, N>> kept(const std::string& type, const auto& value) {
        std::array<std::byte, 16> bytes{};
        std::array<T, N> result{};
        if (!is_taken(typed.kernel("keep_" + type)(value, inout(bytes)))) {
            return std::nullopt;
        }
        std::memcpy(result.data(), bytes.data(), sizeof(result));
        return result;
    }

    std::optional<float> last(const std::string& type, const auto& x) {
        float y = 0;
        return is_taken(typed.kernel("last_" + type)(in(x), out(y))) ? std::optional(y)
                                                                     : std::nullopt;
    }

    bool has_doubles() {
        const Job job = scheduler.submit(0, typed.kernel("keep_double")(), {.devices = 0});
        return !fails(job, errc::invalid_argument, {"no kernel"});
    }

    /// Each edge that a `Host` can hold arrives if a `Device` can hold it too. Reals round.
    template <class Device, class Host>
    void try_edges(const std::string& type) {
        std::vector<long double> edges{0, 0.5L, -0.1L, 3e38L, 4e38L, 1e-50L, HUGE_VALL};
        for (const int power : {0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64}) {
            for (const long double step : {-1, 0, 1}) {
                edges.push_back(std::ldexp(1.0L, power) + step);
                edges.push_back(-edges.back());
            }
        }
        for (const long double edge : edges) {
            if (!holds<Host>(edge)) {
                continue;
            }
            const auto given = static_cast<Host>(edge);
            const auto exact = static_cast<long double>(given);
            const auto expected = holds<Device>(exact)
                                      ? std::optional(std::array{static_cast<Device>(exact)})
                                      : std::nullopt;
            ASSERT_EQ(kept<Device>(type, given), expected)
                << exact << " as " << typeid(Host).name() << " for " << type;
        }
    }

    template <class T>
    static bool holds(long double number) {
        const bool in_range =
            number >= std::numeric_limits<T>::lowest() && number <= std::numeric_limits<T>::max();
        return std::is_integral_v<T> ? in_range && number == std::trunc(number)
                                     : in_range || std::isinf(number);
    }

    template <class Device>
    void try_every_host_type(const std::string& type) {
        [&]<class... Host>(Host... /*zeros*/) {
            (try_edges<Device, Host>(type), ...);
        }(false, std::int8_t{}, std::uint8_t{}, std::int16_t{}, std::uint16_t{}, 0, 0U, 0LL, 0ULL,
          0.0F, 0.0, 0.0L);
    }

    /// Arrays of `Host` arrive as the types that are listed, and no other takes them.
    template <class Host>
    void expect_only(const std::vector<Host>& x, const std::map<std::string, float>& expected) {
        std::map<std::string, float> found;
        for (const char* type : {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong",
                                 "half", "float", "uchar4", "int2", "float2", "float3", "float4",
                                 "Cell", "Swapped", "Padded", "Point"}) {
            if (const std::optional<float> value = last(type, x)) {
                // A value of `any` is left open: the bytes are seen as another type on purpose.
                found[type] = expected.contains(type) && expected.at(type) == any ? any : *value;
            }
        }
        EXPECT_EQ(found, expected) << typeid(Host).name();
    }

    /// 1, 2, 3 and so on, with `Number`s in each element.
    template <class Host, class Number = Host>
    static std::vector<Host> from_one() {
        std::array<Number, 48> numbers{};
        std::iota(numbers.begin(), numbers.end(), Number{1});
        std::vector<Host> x(sizeof(numbers) / sizeof(Host));
        std::memcpy(static_cast<void*>(x.data()), numbers.data(), sizeof(numbers));
        return x;
    }

    static constexpr float any = -1;
    Program typed{kernels_by_type};
};

#ifdef __x86_64__
TEST_F(Types, ANumberArrivesFromAThreadThatWasLeftInMmxMode) {
    const auto kept_in_mmx_mode = [&](const std::string& type, const auto& value) {
        // A kernel's first call is bound on another thread.
        kept<float>(type, value);
        asm volatile("pxor %mm0, %mm0");
        const auto result = kept<float>(type, value);
        asm volatile("emms");
        return result;
    };
    EXPECT_EQ(kept_in_mmx_mode("float", 3), std::array{3.0F});
    EXPECT_EQ(kept_in_mmx_mode("float", 3U), std::array{3.0F});
    EXPECT_EQ(kept_in_mmx_mode("float", 0.5), std::array{0.5F});
    EXPECT_EQ(kept_in_mmx_mode("float2", std::array{0.25, 1.0}), std::array{0.25F});
    EXPECT_EQ(kept_in_mmx_mode("int", 0.0), std::array{0.0F});
}
#endif

TEST_F(Types, ANumberArrivesIfItsParameterCanHoldIt) {
    try_every_host_type<std::int8_t>("char");
    try_every_host_type<std::uint8_t>("uchar");
    try_every_host_type<std::int16_t>("short");
    try_every_host_type<std::uint16_t>("ushort");
    try_every_host_type<std::int32_t>("int");
    try_every_host_type<std::uint32_t>("uint");
    try_every_host_type<std::int64_t>("long");
    try_every_host_type<std::uint64_t>("ulong");
    try_every_host_type<float>("float");
    if (has_doubles()) {
        try_every_host_type<double>("double");
    }
    EXPECT_TRUE(std::isnan(kept<float>("float", std::nan("")).value_or(std::array{0.0F})[0]));
    EXPECT_TRUE(std::signbit(kept<float>("float", -0.0).value_or(std::array{0.0F})[0]));
    EXPECT_FALSE(kept<int>("int", std::nan("")));
}

TEST_F(Types, AVectorValueIsConvertedNumberByNumber) {
    const auto three = [&](const auto& value) { return kept<float, 3>("float3", value); };
    const auto two = [&](const auto& value) { return kept<float, 2>("float2", value); };
    const std::array<float, 3> counted{1, 2, 3};
    EXPECT_EQ(three(counted), counted);
    EXPECT_EQ(three(std::array{1, 2, 3}), counted);
    EXPECT_EQ(three(std::array{1.0, 2.0, 3.0}), counted);
    EXPECT_EQ(three(cl_float3{{1, 2, 3}}), counted);
    EXPECT_EQ(three(Point{1, 2, 3}), counted);
    EXPECT_EQ((kept<float, 3>("Point", counted)), counted);
    EXPECT_EQ(two(std::complex<float>(1, 2)), (std::array{1.0F, 2.0F}));
    EXPECT_EQ(two(std::complex<double>(1, 2)), (std::array{1.0F, 2.0F}));
    EXPECT_EQ(two(cl_int2{{1, 2}}), (std::array{1.0F, 2.0F}));
    EXPECT_EQ(two(Opaque(1, 2)), (std::array{1.0F, 2.0F}));
    EXPECT_EQ((kept<int, 2>("int2", std::array{-1.0, 2.0})), (std::array{-1, 2}));

    EXPECT_FALSE(three(1.0F));
    EXPECT_FALSE(three(std::array{1.0F, 2.0F}));
    EXPECT_FALSE(two(counted));
    EXPECT_FALSE(kept<float>("float4", counted));
    EXPECT_FALSE(kept<float>("float", std::complex<float>(1, 2)));
    EXPECT_FALSE(kept<int>("int2", std::array{0.5F, 2.0F}));
    EXPECT_FALSE(kept<int>("uchar4", std::array{0, 0, 0, 256}));
}

TEST_F(Types, AStructValueMustHaveItsParametersMembers) {
    const auto cell = kept<Cell>("Cell", Cell{7, 0.5F}).value_or(std::array{Cell{}})[0];
    EXPECT_EQ(std::pair(cell.id, cell.weight), std::pair(7, 0.5F));
    const auto padded = kept<Padded>("Padded", Padded{7, 0.5F}).value_or(std::array{Padded{}})[0];
    EXPECT_EQ(std::pair(+padded.tag, padded.weight), std::pair(7, 0.5F));

    EXPECT_FALSE(kept<Cell>("Swapped", Cell{7, 0.5F}));
    EXPECT_FALSE(kept<Cell>("Padded", Cell{7, 0.5F}));
    EXPECT_FALSE(kept<Cell>("Cell", Padded{7, 0.5F}));
    EXPECT_FALSE(kept<Cell>("Cell", Point{}));
    EXPECT_FALSE(kept<Cell>("Cell", 7));
    EXPECT_FALSE(kept<Cell>("long", Cell{7, 0.5F}));
}

TEST_F(Types, AHostsPaddingIsNeverTakenForANumber) {
    enum class Small : std::uint8_t { one = 1 };
    enum class Wide : std::int32_t { one = 1 }; // NOLINT(performance-enum-size): the kernel's size.
    EXPECT_FALSE(kept<Cell>("Cell", Weighted<bool>{true, 2}));
    EXPECT_FALSE(kept<Cell>("Cell", Weighted<Small>{Small::one, 2}));
    EXPECT_FALSE(last("Cell", std::vector<Weighted<char>>(2)));
    EXPECT_EQ(kept<int>("Cell", Weighted<Wide>{Wide::one, 2}), std::array{1});

    typed = Program{R"(
        typedef struct { float3 place; float mass; } Body;
        typedef struct { int stride; int pad; } Window;
        typedef struct { int id; int unused; } Spaced;
        kernel void keep_Body(Body value, global float* y) { *y = value.mass; }
        kernel void keep_Window(Window value, global int* y) { *y = value.pad; }
        kernel void keep_Spaced(Spaced value, global int* y) { *y = value.id; })"};
    struct alignas(32) Tight {
        std::array<float, 3> place;
        float mass;
    };
    struct Body {
        cl_float3 place;
        float mass;
    };
    EXPECT_FALSE(kept<float>("Body", Tight{{1, 2, 3}, 4}));
    EXPECT_EQ(kept<float>("Body", Body{{{1, 2, 3}}, 4}), std::array{4.0F});
    EXPECT_FALSE(kept<int>("Window", Cell{2, 3}));
    EXPECT_EQ(kept<int>("Window", std::array{2, 3}), std::array{3});
    EXPECT_EQ(kept<int>("Spaced", Cell{2, 3}), std::array{2});
}

TEST_F(Types, AnArrayOfNumbersIsTakenOnlyAsItsOwnKind) {
    expect_only(from_one<std::int16_t>(), {{"short", 2}, {"ushort", 2}, {"Padded", any}});
    expect_only(from_one<std::uint16_t>(),
                {{"short", 2}, {"ushort", 2}, {"half", 0x2p-24F}, {"Padded", any}});
    expect_only(
        from_one<std::int32_t>(),
        {{"int", 2}, {"uint", 2}, {"int2", 4}, {"uchar4", 0}, {"Cell", any}, {"Swapped", 4}});
    expect_only(from_one<std::int64_t>(), {{"long", 2}, {"ulong", 2}, {"int2", 0}});
    expect_only(from_one<float>(), {{"float", 2},
                                    {"float2", 4},
                                    {"float3", 7},
                                    {"float4", 8},
                                    {"Point", 6},
                                    {"Cell", 4},
                                    {"Swapped", any},
                                    {"Padded", 4}});
    expect_only(from_one<double>(), {});
}

TEST_F(Types, AnArrayOfStructsIsTakenAsItselfOrAsItsMembersType) {
    expect_only(from_one<Point, float>(),
                {{"float", 2}, {"Point", 6}, {"char", 0}, {"uchar", 0}, {"uchar4", 64}});
    expect_only(
        from_one<std::complex<float>, float>(),
        {{"float", 2}, {"float2", 4}, {"float4", 8}, {"Cell", 4}, {"Swapped", any}, {"Padded", 4}});
    expect_only(from_one<std::complex<double>, double>(), {});
    EXPECT_EQ(last("float3", from_one<cl_float3, float>()), 7);
    EXPECT_FALSE(last("int2", from_one<cl_float2, float>()));
    EXPECT_FALSE(last("float3", from_one<std::array<float, 3>, float>()));

    const std::vector<Cell> cells{{1, 2}, {3, 4}};
    EXPECT_EQ(last("Cell", cells), 4);
    EXPECT_EQ(last("float2", cells), 4);
    EXPECT_FALSE(last("Swapped", cells));
    EXPECT_FALSE(last("Padded", cells));
    EXPECT_FALSE(last("Point", cells));
    EXPECT_FALSE(last("long", cells));
    EXPECT_EQ(last("Swapped", std::as_bytes(std::span(cells))),
              static_cast<float>(std::bit_cast<int>(4.0F)));
}

TEST_F(Types, ThreeNumbersForEachItemAreNotTakenForVectorsOfThree) {
    const Kernel lift =
        Program{"kernel void k(global float3* p) { p[get_global_id(0)].z += 1; }"}.kernel("k");
    std::vector<float> packed(3 * 64);
    EXPECT_TRUE(fails(scheduler.parallel_for(64, lift(inout(packed))), errc::invalid_argument,
                      {"give each element 4", "vload3"}));
    EXPECT_TRUE(fails(scheduler.submit(64, lift(inout(packed))), errc::invalid_argument));
    std::vector<float> spaced(4 * 64);
    scheduler.parallel_for(64, lift(inout(spaced))).wait();
    EXPECT_TRUE(follows(spaced, [](std::size_t i) { return i % 4 == 2; }));
}

} // namespace
} // namespace test
