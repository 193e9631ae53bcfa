#include "recording.hpp"

#include "host_prelude.hpp"
#include "support/process.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace soundness {
namespace {

/// Array `i` seems to be at `i + 1` times this. No product of the kernels' numbers is near it, so
/// an index that is out of bounds does not land in another array.
constexpr std::uint64_t spacing = 0x0123'4567'89ab'c000;
constexpr std::size_t most_events = 30'000;

struct Recorder {
    static void* report(void* context, const std::int64_t* item, std::uint64_t address,
                        std::uint64_t size, int touch) {
        Recorder& own = *static_cast<Recorder*>(context);
        const std::uint64_t parameter = (address / spacing) - 1;
        const std::uint64_t array = parameter == 1 && own.is_aliased ? 0 : parameter;
        const std::uint64_t begin = address % spacing;
        if (array >= array_names.size() || begin + size > Memory::room ||
            own.recording.at(array).size() == most_events) {
            return nullptr;
        }
        own.recording.at(array).push_back({{item[0], item[1], item[2]},
                                           begin,
                                           begin + size,
                                           static_cast<Touch>(touch),
                                           parameter});
        return own.memory.of(array) + begin;
    }

    Memory& memory;
    Recording& recording;
    bool is_aliased;
};

/// A kernel that depends on the vendor is there once for each setting.
std::string as_c(const RandomProgram& program) {
    std::string text = fmt::format("{}{}", host_prelude, shared_text());
    for (unsigned setting = 0; setting < 1U << program.conditions.size(); ++setting) {
        for (unsigned i = 0; i < program.conditions.size(); ++i) {
            const VendorCondition& condition = program.conditions[i];
            text += fmt::format("#undef {}\n", condition.macro);
            if (const auto value = condition.values.at((setting >> i) & 1U); !value.empty()) {
                text += fmt::format("#define {} {}\n", condition.macro, value);
            }
        }
        for (const RandomKernel& kernel : program.kernels) {
            if (setting == 0 || kernel.depends_on_vendor) {
                text += fmt::format("#undef NAME\n#define NAME {}_{}\n{}", kernel.name, setting,
                                    kernel.text);
            }
        }
    }
    return text;
}

} // namespace

std::string Event::describe() const {
    return fmt::format("item {} {} bytes {} to {}{}", item, writes() ? "writes" : "reads", begin,
                       end - 1, synchronises() ? ", synchronising" : "");
}

Memory::Memory(Dice& dice) {
    for (std::vector<std::int32_t>& array : before_) {
        array.resize(room / sizeof(std::int32_t));
        std::ranges::generate(array, [&] { return dice.between(0, 6); });
    }
    now_ = before_;
}

void Memory::shuffle(Dice& dice, const Call& call) {
    const int lowest = dice.pick({0, 0, -2});
    std::int32_t offset = dice.pick({0, 0, 3});
    for (std::size_t i = 0; i < 256; ++i) {
        now_[data_array][i] = before_[data_array][i] = dice.between(lowest, 9);
        now_[rows_array][i] = offset;
        offset += dice.between(0, 4);
    }
    // Offsets need not rise, and what follows them in their array may be anything.
    if (dice.percent(30)) {
        const int at = dice.percent(30) ? dice.between(0, 9) : call.scalars.count + 3;
        now_[rows_array][std::clamp(at, 0, 255)] = dice.pick({-1, -1, 2});
    }
}

void Memory::undo(const Recording& recording) {
    for (std::size_t array = 0; array < recording.size(); ++array) {
        const auto* before = reinterpret_cast<const std::byte*>(before_.at(array).data());
        for (const Event& event : recording.at(array)) {
            if (event.writes()) {
                std::memcpy(of(array) + event.begin, before + event.begin, event.end - event.begin);
            }
        }
    }
}

std::byte* Memory::of(std::size_t array) {
    return reinterpret_cast<std::byte*>(now_.at(array).data());
}

HostProgram::HostProgram(const RandomProgram& program)
    : settings_(1U << program.conditions.size()) {
    std::string path = std::filesystem::temp_directory_path() / "clsched-soundness-XXXXXX";
    close(mkstemp(path.data()));
    const std::vector<std::string> words{
        HOST_COMPILER, "-xc",   "-O0",   "-fwrapv", "-fsigned-char",
        "-w",          "-pipe", "-fPIC", "-shared", "-nodefaultlibs",
        "-o",          path,    "-",     "-lc"};
    const std::string errors =
        clsched::support::run_process(words, as_c(program), std::chrono::minutes(2),
                                      clsched::support::Group::own)
            .errors;
    library_ = dlopen(path.c_str(), RTLD_NOW);
    std::filesystem::remove(path);
    if (library_ == nullptr) {
        throw std::runtime_error("the host does not compile the kernels: " +
                                 errors.substr(0, 4000));
    }
}

HostProgram::~HostProgram() {
    dlclose(library_);
}

std::vector<Recording> HostProgram::record(const RandomKernel& kernel, const Call& call,
                                           Memory& memory) const {
    using Run = int(void*, const std::int64_t*, const std::uint64_t*, const Scalars*,
                    decltype(&Recorder::report), void*);
    auto* run = reinterpret_cast<Run*>(dlsym(library_, "run"));
    std::array<std::int64_t, 10> grid{};
    for (unsigned d = 0; d < 3; ++d) {
        grid.at(d) = call.launched(d);
        grid.at(3 + d) = call.group.at(d);
        grid.at(6 + d) = call.offset.at(d);
    }
    grid.back() = call.dimensions;
    std::array<std::uint64_t, array_names.size()> pointers{};
    for (std::size_t i = 0; i < pointers.size(); ++i) {
        pointers.at(i) = (i + 1) * spacing;
    }
    std::vector<Recording> recordings(kernel.depends_on_vendor ? settings_ : 1);
    for (std::size_t setting = 0; setting < recordings.size(); ++setting) {
        void* function = dlsym(library_, fmt::format("{}_{}", kernel.name, setting).c_str());
        Recorder recorder{memory, recordings[setting], call.is_aliased};
        const bool is_valid = run(function, grid.data(), pointers.data(), &call.scalars,
                                  &Recorder::report, &recorder) != 0;
        memory.undo(recordings[setting]);
        if (!is_valid) {
            return {};
        }
    }
    return recordings;
}

} // namespace soundness
