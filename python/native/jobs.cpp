#include "parts.hpp"

namespace clsched::python {
namespace {

bool wait_for(const JobHandle& handle, double seconds) {
    bool ended = false;
    {
        const Unlocked unlocked;
        ended = handle.job.wait_for(std::chrono::duration<double>(seconds));
    }
    // The thread that ended the job may not have got that far yet.
    if (ended && handle.keeper) {
        handle.keeper->let_go(false);
    }
    release_dropped();
    return ended;
}

/// The host's entry is the last.
nb::list report_of(const JobHandle& handle) {
    Report report = handle.job.report();
    report.devices.push_back(report.host);
    nb::list entries;
    for (const DeviceReport& own : report.devices) {
        entries.append(nb::make_tuple(to_text(own.name), own.items, own.chunks, own.failures,
                                      own.bytes_up, own.bytes_down, to_text(own.note)));
    }
    return entries;
}

} // namespace

void define_jobs(nb::module_& module) {
    nb::class_<JobHandle>(module, "Job")
        .def("wait",
             [](const JobHandle& handle) {
                 const Unlocked unlocked;
                 handle.job.wait();
             })
        .def("wait_for", wait_for)
        .def("cancel",
             [](const JobHandle& handle) {
                 const Unlocked unlocked;
                 handle.job.cancel();
             })
        .def("status",
             [](const JobHandle& handle) { return static_cast<int>(handle.job.status()); })
        .def("progress", [](const JobHandle& handle) { return handle.job.progress(); })
        .def("report", report_of)
        .def("event",
             [](const JobHandle& handle, std::uintptr_t context) {
                 const Unlocked unlocked;
                 return std::bit_cast<std::uintptr_t>(
                     handle.job.event(to_handle<_cl_context>(context)));
             })
        .def("note", [](const JobHandle& handle) { return to_text(handle.job.report().note); })
        .def("on_done", [](const JobHandle& handle, nb::handle handler) {
            handle.job.on_done([held = hold(handler)](const Job& /*job*/) {
                in_python([&] { nb::handle(held.get())(); });
            });
        });
}

} // namespace clsched::python
