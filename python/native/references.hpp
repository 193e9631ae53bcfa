#pragma once

// Python objects in the library's hands. It drops them on any thread, some under its own lock, so
// dropping never takes the GIL: the objects wait here for a thread that has it.

#include <nanobind/nanobind.h>

#include <memory>

namespace clsched::python {

namespace nb = nanobind;

using Reference = std::shared_ptr<PyObject>;

Reference hold(nb::handle object);

/// Keeps a job's arrays alive until the job has ended, whatever becomes of its handles.
class Keeper {
public:
    /// `on_failure` refers to the arrays, and is called if the job fails.
    explicit Keeper(nb::handle on_failure) : on_failure_(on_failure.inc_ref().ptr()) {}

    /// From any thread. Only the first call counts.
    void let_go(bool failed);

private:
    PyObject* on_failure_;
};

/// Needs the GIL.
void release_dropped();
/// The interpreter is ending, so whatever is dropped from now on stays.
void stop_releasing();

/// Before Python 3.14, a daemon thread that wants the GIL of an ended interpreter is unwound, which
/// would abort the process in nanobind's frames. This makes it sleep instead, as 3.14 does.
struct Parking {
    Parking() = default;
    Parking(const Parking&) = delete;
    Parking& operator=(const Parking&) = delete;
    ~Parking();

    bool passed = false;
};

/// Releases the GIL for a scope.
class Unlocked {
public:
    Unlocked() = default;
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
    ~Unlocked() noexcept(false);

private:
    PyThreadState* state_ = PyEval_SaveThread();
};

} // namespace clsched::python
