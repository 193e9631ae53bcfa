#pragma once

#include "plan/cost/cost_model.hpp"
#include "runtime/tables/catalog.hpp"
#include "runtime/tables/device_table.hpp"

namespace clsched::runtime {

/// Has each program built once on each device that needs it, and tells the planner and the waiting
/// jobs what has become of that.
class BuildCache {
public:
    BuildCache(DeviceTable& devices, plan::CostModel& costs, Host& host)
        : devices_(devices), costs_(costs), host_(host), catalog_(devices.ids().size()) {}

    /// Counts a user of the steps' sequence until `leave`, and asks these devices for its builds.
    SequenceRecord& enter(work::Steps steps, const Range& range, const plan::DeviceSet& devices);
    void enter(SequenceRecord& sequence) { catalog_.enter(sequence); }
    void leave(SequenceRecord& sequence);

    void on_build(plan::DeviceId device, work::ProgramId program, ProgramRecord::OnDevice result);
    void on_retired(plan::DeviceId device);
    void on_rejoined(plan::DeviceId device);

    /// The waiting jobs whose builds have news, oldest first. They wait no longer.
    nofail::vector<plan::JobId> take_woken();
    [[nodiscard]] bool has_woken() const { return !woken_.empty(); }

private:
    void request(SequenceRecord& sequence, plan::DeviceId device);
    void update(SequenceRecord& sequence, plan::DeviceId device);
    void retry(SequenceRecord& sequence);

    DeviceTable& devices_;
    plan::CostModel& costs_;
    Host& host_;
    Catalog catalog_;
    nofail::vector<plan::JobId> woken_;
    std::uint64_t entries_ = 0;
    /// Some build has failed for want of memory or threads.
    bool any_may_pass_ = false;
};

} // namespace clsched::runtime
