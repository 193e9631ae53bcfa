#include "references.hpp"

#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace clsched::python {
namespace {

struct Dropped {
    std::mutex mutex;
    /// Each with whether to call it first.
    std::vector<std::pair<PyObject*, bool>> objects;
    bool scheduled = false;
    bool stopped = false;
};

Dropped& dropped() {
    // Never destroyed, because a daemon thread may outlive the statics.
    static auto* const all = new Dropped;
    return *all;
}

/// Python's main thread calls this when it next can, in case no call into the module comes first.
int release_when_idle(void* /*unused*/) {
    std::unique_lock lock(dropped().mutex);
    dropped().scheduled = false;
    lock.unlock();
    release_dropped();
    return 0;
}

void drop(PyObject*& object, bool call) {
    Dropped& all = dropped();
    const std::scoped_lock lock(all.mutex);
    if (object != nullptr && !all.stopped) {
        all.objects.emplace_back(std::exchange(object, nullptr), call);
        all.scheduled = all.scheduled || Py_AddPendingCall(release_when_idle, nullptr) == 0;
    }
}

} // namespace

Reference hold(nb::handle object) {
    return {object.inc_ref().ptr(), [](PyObject* own) { drop(own, false); }};
}

void Keeper::let_go(bool failed) {
    drop(on_failure_, failed);
}

void release_dropped() {
    std::unique_lock lock(dropped().mutex);
    const auto objects = std::exchange(dropped().objects, {});
    lock.unlock();
    for (const auto& [object, call] : objects) {
        const nb::object own = nb::steal(object);
        try {
            if (call) {
                own();
            }
        } catch (nb::python_error& error) {
            error.discard_as_unraisable(own);
        }
    }
}

void stop_releasing() {
    release_dropped();
    const std::scoped_lock lock(dropped().mutex);
    dropped().stopped = true;
}

Parking::~Parking() {
    while (!passed) { // NOLINT(bugprone-infinite-loop)
        std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

Unlocked::~Unlocked() noexcept(false) {
    Parking parking;
    PyEval_RestoreThread(state_);
    parking.passed = true;
}

} // namespace clsched::python
