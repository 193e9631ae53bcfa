#include "runtime/handles/buffer_state.hpp"

#include "runtime/submission.hpp"
#include "support/errors.hpp"
#include "support/large_copy.hpp"
#include "work/access.hpp"

#include <clsched/buffer.hpp>

namespace clsched::detail {
namespace {

/// What the engine would have done, for a buffer whose scheduler has gone.
void access_alone(BufferState& state, const ArrayArgument& array,
                  const std::function<void()>& code) {
    const std::scoped_lock lock(state.mutex);
    if (array.mode == Mode::out && !state.is_adopted) {
        state.losses.overwrite(work::region_of(array));
    } else if (const plan::LossPtr loss = state.losses.find(work::region_of(array))) {
        loss->noticed = true;
        throw Error(errc::data_lost, "part of the Buffer is lost: " + loss->message);
    }
    if (code) {
        code();
    }
}

Job done_job() {
    const auto scheduler = std::make_shared<runtime::SchedulerState>();
    scheduler->host->close();
    const auto state = std::make_shared<JobState>(plan::JobId{}, scheduler, Access::empty_task());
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
        // The last handle may die on any thread, under any lock.
        engine->timer.post([weak = engine->weak_from_this(), buffer = id] {
            if (const std::shared_ptr<runtime::Engine> kept = weak.lock()) {
                kept->transact([&](runtime::Core& core) { core.buffers.drop(buffer); });
            }
        });
    }
}

void check_source(const DataObject* object, std::span<const std::byte> bytes) {
    const auto* state = static_cast<const BufferState*>(object);
    support::api_call([&] {
        const std::shared_ptr<runtime::Engine> engine =
            state == nullptr || state->alone ? nullptr : state->scheduler->live_engine();

        const auto find_loss = [&](runtime::Core& core) {
            return core.graph.losses().find(region::in_user_memory(bytes.data(), bytes.size()));
        };
        if (const plan::LossPtr loss =
                engine && !bytes.empty() ? engine->locked(find_loss) : nullptr) {
            loss->noticed = true;
            throw Error(errc::data_lost, "a Buffer cannot copy " + plan::describe_loss(*loss));
        }
    });
}

void copy_bytes(const DataObject* object, void* to, const void* from, std::size_t bytes,
                bool is_fresh) {
    const auto* state = static_cast<const BufferState*>(object);
    const std::shared_ptr<runtime::Engine> engine =
        bytes < 2 * tuning::huge_page || state->alone ? nullptr : state->scheduler->live_engine();
    const std::span target(static_cast<std::byte*>(to), bytes);
    if (!engine) {
        std::copy_n(static_cast<const std::byte*>(from), from != nullptr ? bytes : 0,
                    target.data());
        return;
    }
    if (is_fresh) {
        support::prefer_huge_pages(target);
    }
    support::copy_on(*engine->copiers, runtime::copier_count(), target,
                     static_cast<const std::byte*>(from));
}

void read_into(const ArrayArgument& buffer, std::span<std::byte> to) {
    // A quick read may go ahead of the end of its writer, which may be using `to`.
    nofail::small_vector<std::byte, 64> early(to.size() <= tuning::quick_copy ? to.size() : 0);
    std::byte* const first_stop = early.empty() ? to.data() : early.data();
    access_on_host(buffer, [&] {
        copy_bytes(buffer.object, first_stop, buffer.data, to.size(), false);
    }).wait();
    std::ranges::copy(early, to.begin());
}

Job access_on_host(const ArrayArgument& buffer, std::function<void()> code) {
    return support::api_call([&] {
        if (buffer.object == nullptr) {
            return done_job();
        }
        auto& state = static_cast<BufferState&>(*buffer.object);
        if (!state.alone) {
            state.scheduler->refuse_if_forked();
            if (code && state.scheduler->host->is_needed_by(nullptr)) {
                throw Error(errc::would_deadlock,
                            "a step or a reduction cannot wait to read or write "
                            "a Buffer; pass it as an argument");
            }
            const std::scoped_lock lock(state.scheduler->write_back_mutex);
            if (!state.alone) {
                return runtime::submit_host_access(*state.scheduler->live_engine(), buffer,
                                                   std::move(code));
            }
        }
        access_alone(state, buffer, code);
        return done_job();
    });
}

} // namespace clsched::detail
