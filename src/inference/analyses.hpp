#pragma once

#include "inference/step_plan.hpp"
#include "support/mutex.hpp"
#include "work/source.hpp"

#include <atomic>
#include <functional>
#include <mutex>
#include <unordered_map>

namespace clsched::inference {

/// The kernels of `summaries_of`'s lines, each with its distinct variants. Throws `NoAnalysis`.
std::map<std::string, std::vector<summary::Kernel>> parse_summaries(std::string_view lines,
                                                                    std::string_view only = {});

/// The programs that a scheduler has met, and the plans for their latest calls. Thread-safe.
class Analyses {
public:
    explicit Analyses(Machine machine) : machine_(std::move(machine)) {}

    [[nodiscard]] const Machine& machine() const { return machine_; }

    /// For a kernel's step. It waits for the analyser the first time, after calling `on_miss`.
    /// Null if the step is to stay as it is.
    std::shared_ptr<const StepPlan> plan(const detail::Step& step, const Range& range, Ask ask,
                                         const std::function<void()>& on_miss);

    /// Has the program analysed, if it has not been yet.
    void prepare(const std::shared_ptr<const work::Source>& source);

    /// Whether splitting this step has been dear to plan: its slices move with every call, or are
    /// in very many planes.
    bool is_dear_to_split(const detail::Step& step);
    /// Whether this call is quicker run whole, on all of its arrays, than planned. So it is in a
    /// wavefront, whose launches are small and all differ.
    bool is_beneath_planning(const detail::Step& step, const Range& range);

private:
    struct Kernel {
        [[nodiscard]] bool is_restless() const;
        [[nodiscard]] bool is_beneath_planning(const detail::Step& step, const Range& range) const;

        Knowledge knowledge;
        /// For each parameter.
        std::vector<bool> may_be_written;
        /// The newest first. The table's mutex guards them.
        std::vector<std::shared_ptr<const StepPlan>> plans;
        bool is_dear = false;
        /// All that it has had, and what they took.
        std::int64_t plans_made = 0;
        std::int64_t expressions = 0;
    };

    struct Program {
        std::shared_ptr<const work::Source> source;
        /// It is held while the next two are found, and while a kernel is parsed.
        std::mutex mutex;
        std::optional<std::string> summaries;
        std::string failure;
        /// The table's mutex guards it.
        std::map<std::string, Kernel, std::less<>> kernels;
    };

    std::shared_ptr<Program> program_for(const std::shared_ptr<const work::Source>& source);
    // These two need the mutex.
    /// Null if it has not been called yet.
    const Kernel* kernel_of(const detail::Step& step);
    void remember(Kernel& kernel, const std::shared_ptr<const StepPlan>& plan);

    Kernel& add_kernel(Program& program, const std::string& name,
                       const std::function<void()>& on_miss);

    const Machine machine_;
    std::atomic<bool> is_any_dear_ = false;
    support::BusyMutex mutex_;
    std::unordered_map<std::size_t, std::shared_ptr<Program>> programs_;
};

} // namespace clsched::inference
