// Buffers, from their making to their return to the host, and the commands that move them.

#include "runtime/buffer_state.hpp"
#include "runtime/engine.hpp"
#include "runtime/settings.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

#include <cstdlib>
#include <thread>

namespace clsched::runtime {
namespace {

constexpr plan::Seconds patience_with_shortages = 2;

} // namespace

std::shared_ptr<detail::BufferState> Engine::make_buffer(std::uint64_t bytes) {
    // calloc's pages cost nothing until they are written, and much of a buffer may never be.
    constexpr auto alignment = static_cast<std::uint64_t>(page_alignment);
    const std::shared_ptr<void> block(std::calloc(bytes + alignment, 1),
                                      std::free); // NOLINT(cppcoreguidelines-no-malloc)
    if (!block) {
        throw std::bad_alloc();
    }
    auto* first = static_cast<std::byte*>(block.get());
    const std::shared_ptr<std::byte> host(
        block, first + (-reinterpret_cast<std::uintptr_t>(first) % alignment));
    const auto store =
        std::make_shared<detail::BufferState>(plan::DataId{++job_count_}, host, home_);
    const std::scoped_lock lock(mutex_);
    refuse_if_ending();
    reserve_memory(entries_.size());
    planner_.data().add_buffer(store->id, bytes);
    buffers_.emplace(store->id, Kept{store, host, bytes});
    return store;
}

void Engine::drop_buffer(plan::DataId buffer) {
    // The last handle may die on any thread, under any lock.
    timer_.post([weak = weak_from_this(), buffer] {
        if (const std::shared_ptr<Engine> self = weak.lock()) {
            self->transact([&] {
                if (self->buffers_.contains(buffer)) {
                    self->planner_.drop_buffer(buffer);
                }
            });
        }
    });
}

Job Engine::visit(const detail::ArrayArgument& buffer, std::function<void()> code) {
    return submit(detail::make_task(work::host_access_step({buffer}, std::move(code))), {},
                  {1, false, true});
}

void Engine::bring_buffers_home() {
    // Jobs that came just before the refusals began, and buffers' readers and writers, go first.
    std::unique_lock homecoming(home_->homecoming, std::defer_lock);
    for (bool idle = false; !idle;) {
        host_->drain();
        homecoming.lock();
        const std::scoped_lock lock(mutex_);
        idle = entries_.empty();
        if (!idle) {
            homecoming.unlock();
        }
    }
    nofail::vector<std::shared_ptr<detail::BufferState>> stores;
    {
        const std::scoped_lock lock(mutex_);
        for (const auto& [id, kept] : buffers_) {
            if (std::shared_ptr<detail::BufferState> store = kept.store.lock()) {
                // What failed jobs left comes home too, since their errors may yet be caught.
                task_graph_.losses().copy_to(store->losses, region::all_of(id));
                task_graph_.losses().overwrite(region::all_of(id));
                stores.push_back(std::move(store));
            }
        }
    }
    // A download can fail for want of host memory, which may pass.
    const plan::Seconds deadline = support::now() + patience_with_shortages;
    for (const std::shared_ptr<detail::BufferState>& store : stores) {
        for (int tries = 0; write_back(*store) && (tries < 2 || support::now() < deadline);
             ++tries) {
            std::this_thread::sleep_for(std::chrono::milliseconds(tries));
        }
        const std::scoped_lock lock(mutex_);
        const plan::Coherence& coherence = planner_.data().coherence();
        coherence.losses().copy_to(store->losses, region::all_of(store->id));
        for (const region::Region& away : coherence.away_from_host(store->id)) {
            store->losses.add(away, plan::make_loss(nofail::text(
                                        "it was still on a device when its scheduler ended")));
        }
        store->alone = true;
    }
}

/// Downloads what of the buffer only a device has. False if there was nothing.
bool Engine::write_back(detail::BufferState& store) {
    std::unique_lock lock(mutex_);
    const region::Regions runs = planner_.data().coherence().away_from_host(store.id);
    lock.unlock();
    nofail::vector<Job> visits;
    // Run by run, so that what is lost does not take the rest with it.
    for (const region::Region& run : runs) {
        detail::ArrayArgument array;
        array.element = {detail::Category::raw_byte, 1};
        array.data = store.home.get() + run.begin;
        array.count = run.end - run.begin;
        array.object = &store;
        array.origin = run.begin;
        try {
            visits.push_back(visit(array, nullptr));
        } catch (const std::bad_alloc&) {
            break;
        }
    }
    // Not for all that the host runs, since a handler may be waiting for this buffer.
    for (const Job& job : visits) {
        job.wait_for(std::chrono::duration<double>::max());
    }
    return !runs.empty();
}

void Engine::on_errand(const plan::Command& order, plan::Seconds now) {
    const auto command = nofail::make_shared<device::Command>();
    command->order = order;
    command->host = buffers_.at(order.region.data).host;
    command->started = now;
    commands_.emplace(order.id, command);
    effects_->commands.emplace_back(occupy(order.device, now).worker, command);
}

void Engine::command_ended(const device::Command& command, bool done) {
    transact([&] {
        if (commands_.erase(command.order.id) == 0) {
            return;
        }
        vacate(command.order.device, 1);
        if (done) {
            planner_.finish(command.order, command.started, support::now());
        } else {
            planner_.recovery().refuse(command.order, support::now());
        }
    });
}

void Engine::take_back_errands(plan::DeviceId device) {
    std::erase_if(commands_, [&](const auto& entry) {
        const bool there = entry.second->order.device == device;
        if (there) {
            entry.second->gate.close();
        }
        return there;
    });
}

void Engine::on_misfit(const plan::Misfit& misfit) {
    const device::DeviceProperties& properties = properties_[plan::index(misfit.device)];
    const std::uint64_t limit = memory_of(properties, options_);
    add_refusal(entries_.at(misfit.job), misfit.device,
                {errc::out_of_memory, nofail::text([&] {
                     return fmt::format("it has no room for the {} that the job needs at once; "
                                        "its limits are {}, and {} for one array",
                                        describe_bytes(misfit.bytes), describe_bytes(limit),
                                        describe_bytes(properties.largest_allocation));
                 })});
}

} // namespace clsched::runtime
