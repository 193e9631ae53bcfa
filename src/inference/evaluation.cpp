#include "inference/evaluation.hpp"

#include "inference/path.hpp"
#include "support/tuning.hpp"
#include "work/data_object.hpp"

namespace clsched::inference {
namespace {

/// False if there are too many paths.
bool follow_all(const summary::Kernel& kernel, const summary::Access& access, Launch& launch,
                const Question& question, Detail detail, std::vector<Case>& cases) {
    Decisions decisions;
    for (unsigned count = 0; count < tuning::paths_of_an_access; ++count) {
        try {
            cases.push_back(Path(kernel, launch, question, detail, decisions).follow(access));
        } catch (const Path::Infeasible&) { // NOLINT(bugprone-empty-catch)
        }
        if (!decisions.advance()) {
            return true;
        }
    }
    return false;
}

} // namespace

void evaluate(const summary::Kernel& kernel, const summary::Access& access, Launch& launch,
              const Question& question, std::vector<Case>& cases) {
    const summary::Node& condition = kernel.nodes[question.certain ? access.trigger : access.guard];
    if (condition.op == summary::Op::constant && condition.value == 0) {
        return;
    }
    const std::size_t before = cases.size();
    for (const Detail detail : {Detail::conditions, Detail::values, Detail::nothing}) {
        try {
            if (follow_all(kernel, access, launch, question, detail, cases) || question.certain) {
                return;
            }
        } catch (const Path::Hopeless&) {
            cases.resize(before);
            break;
        }
        cases.resize(before);
    }
    if (!question.certain) {
        Case& anywhere = cases.emplace_back();
        for (unsigned d = 0; d < 3; ++d) {
            anywhere.system.add_symbol({0, launch.largest.at(d)});
        }
        anywhere.end = work::bytes_of(*launch.array(access.parameter));
        anywhere.place = anywhere.unknown_place = kernel.places[access.place];
        anywhere.cause = summary::Cause::operation;
    }
}

} // namespace clsched::inference
