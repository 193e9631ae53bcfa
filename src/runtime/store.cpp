#include "runtime/store.hpp"

#include "runtime/engine.hpp"
#include "work/access.hpp"

#include <clsched/buffer.hpp>

namespace clsched::detail {
namespace {

/// What the planner would have done, for a buffer whose scheduler has gone.
void visit_alone(Store& store, const ArrayArgument& array) {
    const std::uint64_t end = array.origin + (array.count * array.element.size);
    std::vector<plan::Residency::Run> still_lost;
    for (const plan::Residency::Run& run : store.lost) {
        if (array.mode != Mode::out && run.begin < end && array.origin < run.end) {
            throw Error(errc::data_lost, "part of the Buffer is lost: " + *run.loss);
        }
        if (run.begin < array.origin) {
            still_lost.push_back({run.begin, std::min(run.end, array.origin), false, run.loss});
        }
        if (run.end > end) {
            still_lost.push_back({std::max(run.begin, end), run.end, false, run.loss});
        }
    }
    store.lost = std::move(still_lost);
}

Job done_job() {
    const auto home = std::make_shared<runtime::Home>();
    home->host = std::make_shared<runtime::Host>();
    home->host->close();
    const auto state = std::make_shared<JobState>(plan::JobId{}, home, Access::empty_task());
    state->end(nullptr);
    return Access::job(state);
}

} // namespace

void* host_copy_of(const Store& store) {
    return store.host.get();
}

Store::~Store() {
    if (const std::shared_ptr<runtime::Engine> engine = alone ? nullptr : home->engine.lock()) {
        engine->drop_buffer(id);
    }
}

Job visit(const ArrayArgument& buffer, std::function<void()> code) {
    if (buffer.store == nullptr) {
        return done_job();
    }
    Store& store = *buffer.store;
    const std::scoped_lock lock(store.mutex);
    if (store.alone) {
        visit_alone(store, buffer);
        if (code) {
            code();
        }
        return done_job();
    }
    if (code && store.home->host->is_needed_by(nullptr)) {
        throw Error(
            errc::would_deadlock,
            "a step or a reduction cannot wait to read or write a Buffer; pass it as an argument");
    }
    return store.home->engine.lock()->submit(
        1, make_task(work::visit_step({buffer}, std::move(code))), {}, false);
}

} // namespace clsched::detail
