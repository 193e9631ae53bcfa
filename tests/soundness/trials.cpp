#include "trials.hpp"

#include "cases.hpp"
#include "inference/analyser.hpp"
#include "inference/resolution.hpp"
#include "regions.hpp"
#include "work/access.hpp"
#include "work/slicing.hpp"

#include <clsched/program.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace soundness {
namespace {

namespace inference = clsched::inference;
using clsched::detail::Access;
using clsched::detail::ArrayArgument;
using clsched::detail::Step;

constexpr int launches_of_a_kernel = 4;

struct NoHooks final : inference::Hooks {
    void before_analysing(const Step& /*step*/, const clsched::Range& /*range*/) override {}
    bool is_worth_splitting(const clsched::Range& /*range*/,
                            clsched::work::Steps /*steps*/) override {
        return true;
    }
    bool has_writer(const clsched::region::Region& /*memory*/) override { return false; }
};

struct Recorded {
    Call call;
    std::vector<Recording> recordings;
};

using Arrays = std::array<ArrayArgument, array_names.size()>;

class Trials {
public:
    Trials(std::uint64_t seed, std::size_t kernels, bool is_verbose, Tally& tally)
        : seed_(seed), is_verbose_(is_verbose), tally_(tally), dice_(seed), memory_(dice_),
          random_(dice_, kernels), host_(random_), program_(random_.as_opencl()),
          analyses_({.limits = {256, std::uint64_t{1} << 32U}, .devices = 2}) {}

    void run() {
        const Step any = step_of(random_.kernels.front(), {}, {});
        summaries_ = inference::parse_summaries(
            inference::summaries_of(*any.kernel->source, analyses_.machine(), [] {}));
        for (const RandomKernel& kernel : random_.kernels) {
            if (is_verbose_) {
                fmt::print("// {} of seed {}\n{}", kernel.name, seed_, kernel.text);
            }
            for (int i = 0; i < launches_of_a_kernel && try_series(kernel); ++i) {
            }
        }
    }

private:
    /// Calls that differ in one scalar, and so may share a plan. False after an escape.
    bool try_series(const RandomKernel& kernel) {
        Call call(dice_, kernel);
        memory_.shuffle(dice_, call);
        std::vector<Recorded> series;
        for (int left = dice_.percent(20) ? 5 : 1; left > 0; --left, call.vary(dice_)) {
            std::vector<Recording> recordings = host_.record(kernel, call, memory_);
            ++tally_.outcomes[recordings.empty() ? "launches discarded" : "launches"];
            if (!recordings.empty()) {
                series.push_back({call, std::move(recordings)});
            }
        }
        const Arrays arrays = arrays_for(kernel, call, series);
        const bool is_split = dice_.percent(88);
        const inference::StepPlan* previous = nullptr;
        for (const Recorded& own : series) {
            try {
                const Step step = step_of(kernel, arrays, own.call.scalars);
                const inference::StepPlan* plan = try_launch(step, own, is_split);
                tally_.outcomes["plans used again"] += plan != nullptr && plan == previous ? 1 : 0;
                previous = plan;
                if (&own == &series.front()) {
                    check_cases(dice_, summaries_.at(kernel.name), step, own.call, own.recordings);
                }
            } catch (const Escape& escape) {
                ++tally_.escapes;
                fmt::print("ESCAPE in {} of seed {}: {}\n{}\n{}\n", kernel.name, seed_,
                           escape.what(), own.call.describe(), kernel.text);
                return false;
            }
        }
        return true;
    }

    Arrays arrays_for(const RandomKernel& kernel, const Call& call,
                      std::span<const Recorded> series) {
        const bool has_declarations = dice_.percent(20);
        Arrays arrays;
        for (std::size_t i = 0; i < arrays.size(); ++i) {
            std::uint64_t bytes = 0;
            bool is_written = false;
            for (const Recorded& own : series) {
                for (const Recording& recording : own.recordings) {
                    for (const Event& event : recording.at(i)) {
                        bytes = std::max(bytes, event.end);
                        is_written |= event.writes();
                    }
                }
            }
            ArrayArgument& array = arrays.at(i);
            const std::size_t size = kernel.element_sizes.at(i);
            array.element = {clsched::detail::Category::signed_integer, size};
            array.data = memory_.of(i);
            // An empty array is a null pointer, which the host's run did not have.
            array.count = std::max<std::uint64_t>((bytes + size - 1) / size, i == 0 ? 1 : 0);
            array.count += dice_.percent(60) ? 0 : dice_.pick({1, 2, 7, 100, 3000});
            array.mode = Mode::bare;
            if (has_declarations && dice_.percent(75)) {
                array.mode = is_written ? dice_.pick({Mode::out, Mode::inout}) : Mode::in;
                // Binding refuses `out` for the const pointers, which come last.
                array.mode = is_written && i >= data_array ? Mode::inout : array.mode;
                const std::uint64_t extent =
                    call.size.at(call.dimensions - 1) + call.offset.at(call.dimensions - 1);
                array.count = (array.count + extent - 1) / extent * extent;
            }
            array.count = std::min(array.count, Memory::room / size);
        }
        arrays[1] = call.is_aliased ? arrays[0] : arrays[1];
        return arrays;
    }

    [[nodiscard]] Step step_of(const RandomKernel& kernel, const Arrays& arrays,
                               const Scalars& own) const {
        clsched::Task task =
            program_.kernel(kernel.name)(own.n, own.m, own.count, own.k, own.u, own.big, own.shape);
        Step step = Access::steps(task).front();
        step.arguments.insert(step.arguments.begin(), arrays.begin(), arrays.end());
        return step;
    }

    /// Does what a submission does. Any job that could be split may yet be kept whole.
    const inference::StepPlan* try_launch(const Step& given, const Recorded& own, bool split) {
        Step step = given;
        clsched::Range range = own.call.range();
        if (split) {
            clsched::work::choose_split_axis(range, {&step, 1});
        }
        NoHooks hooks;
        const inference::Resolution resolution(analyses_, hooks, range, {&step, 1}, split);
        const inference::StepPlan* plan = resolution.step_plan(0);
        if (plan != nullptr && !plan->is_analysed) {
            throw Escape("the kernel has no analysis");
        }
        if (resolution.is_split()) {
            check_step(given, step, range, own, true);
        }
        resolution.keep_whole({&step, 1});
        check_step(given, step, range, own, false);
        return plan;
    }

    static const ArrayArgument& array_in(const Step& step, std::size_t i) {
        return std::get<ArrayArgument>(step.arguments[i]);
    }

    void check_step(const Step& given, const Step& step, const clsched::Range& range,
                    const Recorded& own, bool is_split) {
        if (step.objection) {
            // A write that the kernel might reach is reason enough to refuse an input.
            if (array_in(given, step.objection->argument).mode != Mode::in ||
                step.objection->text.find("read-only") == std::string::npos) {
                throw Escape("a valid launch is refused: " + step.objection->text);
            }
            ++tally_.outcomes["inputs refused"];
            return;
        }
        const unsigned axis = Access::split_axis(range);
        clsched::work::Sizes group{};
        if (own.call.knows_group) {
            std::ranges::copy(own.call.group, group.begin());
        }
        for (std::size_t i = 0; i < array_names.size(); ++i) {
            const ArrayArgument& array = array_in(step, i);
            const bool is_bare = array_in(given, i).mode == Mode::bare;
            const std::optional<clsched::region::Slicing> slicing =
                is_split ? inference::slicing_for(array, range, axis, group)
                         : clsched::region::Slicing{};
            if (!slicing) {
                throw Escape(fmt::format("binding would refuse array {}", array_names.at(i)));
            }
            const Verdict verdict{array, i, *slicing, axis, is_split, is_bare || is_split};
            check_array(verdict, own, is_bare);
        }
    }

    void check_array(const Verdict& verdict, const Recorded& own, bool is_bare) {
        const std::size_t i = verdict.parameter;
        const std::size_t array = i == 1 && own.call.is_aliased ? 0 : i;
        const auto describe = [&] {
            return fmt::format("{} array {} is {}", is_bare ? "bare" : "declared",
                               array_names.at(i), verdict.describe());
        };
        try {
            for (const Recording& recording : own.recordings) {
                verdict.check(own.call, recording.at(array));
            }
        } catch (const Escape& escape) {
            throw Escape(fmt::format("{}\n{}", escape.what(), describe()));
        }
        if (own.recordings.front().at(array).empty()) {
            return;
        }
        for (const std::string& outcome : verdict.outcomes()) {
            ++tally_.outcomes[is_bare ? outcome : "declared, " + outcome];
        }
        if (is_verbose_) {
            fmt::print("// {}\n", describe());
        }
    }

    using Mode = clsched::detail::Mode;

    std::uint64_t seed_;
    bool is_verbose_;
    Tally& tally_;
    Dice dice_;
    Memory memory_;
    RandomProgram random_;
    HostProgram host_;
    clsched::Program program_;
    inference::Analyses analyses_;
    std::map<std::string, std::vector<clsched::summary::Kernel>> summaries_;
};

} // namespace

void try_program(std::uint64_t seed, std::size_t kernels, bool is_verbose, Tally& tally) {
    Trials(seed, kernels, is_verbose, tally).run();
}

} // namespace soundness
