#include "runtime/buffer_state.hpp"

#include "runtime/engine.hpp"
#include "support/errors.hpp"
#include "work/access.hpp"

#include <clsched/buffer.hpp>

namespace clsched::detail {
namespace {

/// What the engine would have done, for a buffer whose scheduler has gone.
void visit_alone(BufferState& store, const ArrayArgument& array,
                 const std::function<void()>& code) {
    const std::scoped_lock lock(store.mutex);
    if (array.mode == Mode::out) {
        store.losses.overwrite(work::region_of(array));
    } else if (const plan::LossPtr loss = store.losses.find(work::region_of(array))) {
        loss->noticed = true;
        throw Error(errc::data_lost, "part of the Buffer is lost: " + loss->message);
    }
    if (code) {
        code();
    }
}

Job done_job() {
    const auto home = std::make_shared<runtime::SchedulerState>();
    home->host = std::make_shared<runtime::Host>();
    home->host->close();
    const auto state = std::make_shared<JobState>(plan::JobId{}, home, Access::empty_task());
    state->end(nullptr);
    return Access::job(state);
}

} // namespace

void* host_copy_of(const DataObject& object) {
    return object.home.get();
}

BufferState::~BufferState() {
    if (const std::shared_ptr<runtime::Engine> engine =
            alone ? nullptr : scheduler->live_engine()) {
        engine->drop_buffer(id);
    }
}

void check_source(const DataObject* object, std::span<const std::byte> bytes) {
    const auto* store = static_cast<const BufferState*>(object);
    support::api_call([&] {
        const std::shared_ptr<runtime::Engine> engine =
            store == nullptr || store->alone ? nullptr : store->scheduler->live_engine();

        if (const plan::LossPtr loss =
                engine && !bytes.empty()
                    ? engine->find_loss(region::in_user_memory(bytes.data(), bytes.size()))
                    : nullptr) {
            loss->noticed = true;
            throw Error(errc::data_lost, "a Buffer cannot copy " + plan::describe_loss(*loss));
        }
    });
}

Job access_on_host(const ArrayArgument& buffer, std::function<void()> code) {
    return support::api_call([&] {
        if (buffer.object == nullptr) {
            return done_job();
        }
        auto& store = static_cast<BufferState&>(*buffer.object);
        if (!store.alone) {
            store.scheduler->refuse_if_forked();
            if (code && store.scheduler->host->is_needed_by(nullptr)) {
                throw Error(errc::would_deadlock,
                            "a step or a reduction cannot wait to read or write "
                            "a Buffer; pass it as an argument");
            }
            const std::scoped_lock lock(store.scheduler->homecoming);
            if (!store.alone) {
                return store.scheduler->live_engine()->visit(buffer, std::move(code));
            }
        }
        visit_alone(store, buffer, code);
        return done_job();
    });
}

} // namespace clsched::detail
