#include "parts.hpp"

NB_MODULE(_core, module) { // NOLINT: the macro's expansion is nanobind's.
    using namespace clsched::python;
    // What a daemon thread or a failed job still holds at exit is never released.
    nb::set_leak_warnings(false);
    module.attr("version") = CLSCHED_VERSION;
    module.def("stop_releasing", stop_releasing);
    translate_exceptions();
    define_memory(module);
    define_tasks(module);
    define_jobs(module);
    define_scheduler(module);
}
