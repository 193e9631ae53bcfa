#include "inference/analyses.hpp"

#include "inference/analyser.hpp"
#include "support/bytes.hpp"
#include "support/tuning.hpp"
#include "work/access.hpp"
#include "work/footprints.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace clsched::inference {
namespace {

/// A job that is not split takes its declarations as they are, unless it may write an input.
bool needs_a_plan(const detail::Step& step, const std::vector<bool>& may_be_written) {
    bool needs = false;
    work::for_each_array({&step, 1}, [&](const detail::ArrayArgument& array, auto where) {
        needs |= array.mode == detail::Mode::bare ||
                 (!work::writes(array.mode) && where.argument < may_be_written.size() &&
                  may_be_written[where.argument]);
    });
    return needs;
}

/// The bounds of the scalars that have changed since `earlier`, with room for them to go on.
std::vector<Scalar> widened(std::vector<Scalar> scalars, const StepPlan& earlier,
                            const detail::Step& step) {
    constexpr Wide growth = 16;
    constexpr Wide headroom = 1024;
    for (Scalar& scalar : scalars) {
        for (const Scalar& old : earlier.scalars) {
            if (old.argument == scalar.argument && old.offset == scalar.offset &&
                !scalar.bounds.empty() && old.bounds != old.read(step)) {
                const Bounds both = hull(scalar.bounds, old.bounds);
                const Bounds type = Bounds::of_type(scalar.bits, true);
                scalar.bounds = {std::max(type.low, std::min<Wide>(growth * both.low, 0)),
                                 std::min(type.high, (growth * magnitude(both.high)) + headroom)};
            }
        }
    }
    return scalars;
}

bool has_many_planes(const std::optional<AxisPlan>& plan) {
    return plan && std::ranges::any_of(plan->choices, [](const Choice& choice) {
               return choice.is_changed && choice.slicing &&
                      choice.slicing->planes > tuning::few_planes;
           });
}

} // namespace

std::map<std::string, std::vector<summary::Kernel>> parse_summaries(std::string_view lines,
                                                                    std::string_view only) {
    std::map<std::string, std::vector<summary::Kernel>> kernels;
    std::set<std::string_view> seen;
    while (!lines.empty()) {
        const std::string_view line = lines.substr(0, lines.find('\n'));
        lines.remove_prefix(std::min(line.size() + 1, lines.size()));
        const std::string_view name = line.substr(0, line.find(' '));
        if ((only.empty() || name == only) && seen.insert(line).second) {
            try {
                kernels[std::string(name)].push_back(
                    summary::from_text(line.substr(std::min(name.size() + 1, line.size()))));
            } catch (const std::invalid_argument&) {
                throw NoAnalysis("the analyser's output is damaged");
            }
        }
    }
    return kernels;
}

std::shared_ptr<Analyses::Program>
Analyses::program_for(const std::shared_ptr<const work::Source>& source) {
    if (programs_.size() > tuning::analyses_remembered && !programs_.contains(source->hash)) {
        programs_.erase(programs_.begin());
    }
    std::shared_ptr<Program>& program = programs_[source->hash];
    if (!program || !work::same_program(*program->source, *source)) {
        program = std::make_shared<Program>();
    }
    if (program->source != source) {
        program->source = source;
    }
    return program;
}

Analyses::Kernel& Analyses::add_kernel(Program& program, const std::string& name,
                                       const std::function<void()>& on_miss) {
    const std::scoped_lock own(program.mutex);
    std::unique_lock lock(mutex_);
    const std::shared_ptr<const work::Source> source = program.source;
    lock.unlock();
    Kernel kernel;
    try {
        if (!program.summaries && program.failure.empty()) {
            program.summaries = summaries_of(*source, machine_, on_miss);
        }
        if (program.summaries) {
            kernel.knowledge.variants = std::move(parse_summaries(*program.summaries, name)[name]);
        }
    } catch (const NoAnalysis& why) {
        program.failure = why.what();
    }
    std::vector<summary::Kernel>& variants = kernel.knowledge.variants;
    if (!std::ranges::all_of(variants, [&](const summary::Kernel& other) {
            return other.required_group == variants.front().required_group &&
                   other.parameters.size() == variants.front().parameters.size();
        })) {
        variants.clear();
    }
    kernel.knowledge.failure = program.failure.empty()
                                   ? "its definition depends on the driver, or it has none"
                                   : program.failure;
    for (const summary::Kernel& variant : variants) {
        kernel.may_be_written.resize(variant.parameters.size());
        for (const summary::Access& access : variant.accesses) {
            if (access.writes && !access.is_doubtful) {
                kernel.may_be_written.at(access.parameter) = true;
            }
        }
    }
    lock.lock();
    return program.kernels.try_emplace(name, std::move(kernel)).first->second;
}

void Analyses::prepare(const std::shared_ptr<const work::Source>& source) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Program> program = program_for(source);
    lock.unlock();
    // No kernel has this name, so none is parsed.
    add_kernel(*program, " ", [] {});
}

const Analyses::Kernel* Analyses::kernel_of(const detail::Step& step) {
    const auto& kernels = program_for(step.kernel->source)->kernels;
    const auto found = kernels.find(step.kernel->name);
    return found == kernels.end() ? nullptr : &found->second;
}

bool Analyses::is_dear_to_split(const detail::Step& step) {
    if (!is_any_dear_.load(std::memory_order_relaxed)) {
        return false;
    }
    const std::scoped_lock lock(mutex_);
    const Kernel* kernel = kernel_of(step);
    return kernel != nullptr && kernel->is_dear;
}

bool Analyses::is_beneath_planning(const detail::Step& step, const Range& range) {
    if (!is_any_dear_.load(std::memory_order_relaxed) || machine_.checks) {
        return false;
    }
    const std::scoped_lock lock(mutex_);
    const Kernel* kernel = kernel_of(step);
    return kernel != nullptr && kernel->is_beneath_planning(step, range);
}

bool Analyses::Kernel::is_restless() const {
    return plans_made >= tuning::restless_plans && expressions >= tuning::restless_expressions;
}

bool Analyses::Kernel::is_beneath_planning(const detail::Step& step, const Range& range) const {
    if (!is_restless()) {
        return false;
    }
    std::uint64_t items = 1;
    for (const std::uint64_t side : detail::Access::size(range)) {
        items = product_up_to(items, side, work::far);
    }
    std::uint64_t moved = 0;
    bool is_free = items <= tuning::items_beneath_planning;
    work::for_each_array({&step, 1}, [&](const detail::ArrayArgument& array, auto where) {
        moved = std::min(moved + (array.object == nullptr ? work::bytes_of(array) : 0), work::far);
        // Only a plan can tell whether a write to a read-only array happens.
        is_free &= array.mode == detail::Mode::bare && where.argument < may_be_written.size() &&
                   !(array.is_read_only && may_be_written[where.argument]);
    });
    return is_free &&
           std::cmp_less_equal(moved, expressions / plans_made * tuning::bytes_for_an_expression);
}

void Analyses::remember(Kernel& kernel, const std::shared_ptr<const StepPlan>& plan) {
    const std::optional<AxisPlan>& cheapest = *std::ranges::min_element(
        plan->axes, {}, [](const auto& own) { return own ? own->cost : INFINITY; });
    if (plan->ask == Ask::any_axis &&
        (plan->forerunners > tuning::step_plans_remembered || has_many_planes(cheapest))) {
        is_any_dear_ = kernel.is_dear = true;
    }
    ++kernel.plans_made;
    kernel.expressions += plan->expressions;
    if (kernel.is_restless()) {
        is_any_dear_ = true;
    }
    kernel.plans.resize(std::min(kernel.plans.size(), tuning::step_plans_remembered - 1));
    kernel.plans.insert(kernel.plans.begin(), plan);
}

std::shared_ptr<const StepPlan> Analyses::plan(const detail::Step& step, const Range& range,
                                               Ask ask, const std::function<void()>& on_miss) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Program> program = program_for(step.kernel->source);
    const auto found = program->kernels.find(step.kernel->name);
    Kernel* kernel = found == program->kernels.end() ? nullptr : &found->second;
    lock.unlock();
    kernel = kernel != nullptr ? kernel : &add_kernel(*program, step.kernel->name, on_miss);
    if ((ask == Ask::whole || kernel->knowledge.variants.empty()) && ask != Ask::any_axis &&
        !needs_a_plan(step, kernel->may_be_written)) {
        return nullptr;
    }

    std::optional<work::CallShape> shape = work::shape_of(range, {&step, 1}, ask != Ask::whole);
    std::shared_ptr<const StepPlan> similar;
    lock.lock();
    for (const std::shared_ptr<const StepPlan>& plan : kernel->plans) {
        if (plan->ask == ask && plan->shape == shape) {
            if (plan->holds_for(step)) {
                return plan;
            }
            similar = similar ? similar : plan;
        }
    }
    const bool is_rough = ask == Ask::whole && kernel->is_beneath_planning(step, range);
    lock.unlock();
    if (is_rough) {
        return plan_step(kernel->knowledge, step, range, ask, machine_, {}, 0);
    }

    std::shared_ptr<StepPlan> plan = plan_step(kernel->knowledge, step, range, ask, machine_, {});
    // A loop's counter may be a new number in each step, and yet never change the outcome.
    if (similar && !similar->resists_widening && plan->decides_as(*similar)) {
        const std::shared_ptr<StepPlan> wide = plan_step(
            kernel->knowledge, step, range, ask, machine_, widened(plan->scalars, *similar, step));
        plan->resists_widening = true;
        plan = wide->decides_as(*plan) ? wide : plan;
    } else if (similar) {
        plan->resists_widening = similar->resists_widening;
    }
    if (shape) {
        plan->shape = std::move(*shape);
        plan->forerunners = similar ? similar->forerunners + 1 : 0;
        lock.lock();
        remember(*kernel, plan);
    }
    return plan;
}

} // namespace clsched::inference
