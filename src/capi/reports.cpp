#include "capi/handles.hpp"
#include "capi/lists.hpp"

using namespace clsched;
using namespace clsched::capi;

namespace {

using TotalsList = List<clsched_totals, DeviceTotals, clsched_device_totals>;
using BuildList = List<clsched_build_report, BuildReport, clsched_device_build>;

struct ReportList : List<clsched_report, DeviceReport, clsched_device_report> {
    using List::List;

    std::string own_note;
};

clsched_device_totals totals_view(const DeviceTotals& own) {
    return {own.name.c_str(), own.items,      own.chunks,       own.failures,
            own.bytes_up,     own.bytes_down, own.busy.count(), own.retired ? 1 : 0};
}

clsched_device_build build_view(const BuildReport& own) {
    return {own.name.c_str(), own.log.c_str(), own.built ? 1 : 0};
}

clsched_device_report report_view(const DeviceReport& own) {
    return {own.name.c_str(), own.items,      own.chunks,      own.failures,
            own.bytes_up,     own.bytes_down, own.note.c_str()};
}

} // namespace

clsched_result clsched_scheduler_totals(const clsched_scheduler* scheduler,
                                        clsched_totals** totals) {
    return guarded(__func__, [&] {
        auto& result = result_at(totals, "totals");
        Totals own = value_of(scheduler, "scheduler").totals();
        own.devices.push_back(std::move(own.host));
        auto* const list = new TotalsList(std::move(own.devices), totals_view);
        list->set_host_apart();
        result = list;
    });
}

clsched_result clsched_totals_release(clsched_totals* totals) {
    delete static_cast<TotalsList*>(totals);
    return CLSCHED_OK;
}

clsched_result clsched_build(clsched_scheduler* scheduler, const clsched_program* program,
                             unsigned dimensions, clsched_build_report** report) {
    return guarded(__func__, [&] {
        auto& result = result_at(report, "report");
        result = new BuildList(
            value_of(scheduler, "scheduler").build(value_of(program, "program"), dimensions),
            build_view);
    });
}

clsched_result clsched_build_report_release(clsched_build_report* report) {
    delete static_cast<BuildList*>(report);
    return CLSCHED_OK;
}

clsched_result clsched_job_report(const clsched_job* job, clsched_report** report) {
    return guarded(__func__, [&] {
        auto& result = result_at(report, "report");
        Report own = value_of(job, "job").report();
        own.devices.push_back(std::move(own.host));
        auto* const list = new ReportList(std::move(own.devices), report_view);
        list->set_host_apart();
        list->own_note = std::move(own.note);
        list->note = list->own_note.c_str();
        result = list;
    });
}

clsched_result clsched_report_release(clsched_report* report) {
    delete static_cast<ReportList*>(report);
    return CLSCHED_OK;
}
