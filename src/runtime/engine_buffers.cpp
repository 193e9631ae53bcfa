// Buffers, from their making to their return to the host, and the errands that move them.

#include "runtime/engine.hpp"
#include "runtime/settings.hpp"
#include "runtime/store.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

#include <cstdlib>

namespace clsched::runtime {

std::shared_ptr<detail::Store> Engine::make_buffer(std::uint64_t bytes) {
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
    const auto store = std::make_shared<detail::Store>(plan::BufferId{++job_count_}, host, home_);
    const std::scoped_lock lock(mutex_);
    planner_.add_buffer(store->id, bytes);
    buffers_.emplace(store->id, Kept{store, host, bytes});
    return store;
}

void Engine::drop_buffer(plan::BufferId buffer) {
    // The last handle may die on any thread, under any lock.
    timer_.post([weak = weak_from_this(), buffer] {
        if (const std::shared_ptr<Engine> self = weak.lock()) {
            self->transact([&] {
                const auto kept = self->buffers_.find(buffer);
                if (kept != self->buffers_.end()) {
                    // Its addresses will be used again.
                    const auto begin = reinterpret_cast<std::uintptr_t>(kept->second.host.get());
                    self->dependencies_.forget(begin, begin + kept->second.bytes);
                    self->planner_.drop_buffer(buffer);
                }
            });
        }
    });
}

void Engine::bring_buffers_home() {
    std::vector<std::pair<std::shared_ptr<detail::Store>, std::vector<plan::Residency::Run>>>
        stores;
    {
        const std::scoped_lock lock(mutex_);
        dependencies_.forgive_all();
        for (const auto& [id, kept] : buffers_) {
            if (std::shared_ptr<detail::Store> store = kept.store.lock()) {
                stores.emplace_back(std::move(store), planner_.runs(id));
            }
        }
    }
    for (const auto& [store, runs] : stores) {
        const std::scoped_lock own(store->mutex);
        std::vector<Job> visits;
        // Run by run, so that what is lost does not take the rest with it.
        for (const plan::Residency::Run& run : runs) {
            if (!run.on_host && !run.loss) {
                detail::ArrayArgument array;
                array.element = {detail::Category::raw_byte, 1};
                array.data = store->host.get() + run.begin;
                array.count = run.end - run.begin;
                array.store = store.get();
                array.origin = run.begin;
                visits.push_back(
                    submit(1, detail::make_task(work::visit_step({array}, nullptr)), {}, false));
            }
        }
        // Not for all that the host runs, since a handler may be waiting for this buffer.
        for (const Job& visit : visits) {
            visit.wait_for(std::chrono::duration<double>::max());
        }
        const std::scoped_lock lock(mutex_);
        store->alone = true;
        for (plan::Residency::Run& run : planner_.runs(store->id)) {
            if (!run.on_host) {
                run.loss = run.loss ? run.loss
                                    : std::make_shared<std::string>(
                                          "it was still on a device when its scheduler ended");
                store->lost.push_back(std::move(run));
            }
        }
    }
}

void Engine::on_errand(const plan::Errand& order, plan::Seconds now) {
    const auto errand = std::make_shared<device::Errand>();
    errand->order = order;
    errand->host = buffers_.at(order.bytes.buffer).host;
    errand->started = now;
    errands_.emplace(order.id, errand);
    effects_->errands.emplace_back(occupy(order.device, now).worker, errand);
}

void Engine::errand_ended(const device::Errand& errand, bool done) {
    transact([&] {
        if (errands_.erase(errand.order.id) == 0) {
            return;
        }
        vacate(errand.order.device, 1);
        if (done) {
            planner_.finish_errand(errand.order, errand.started, support::now());
        } else {
            planner_.refuse_errand(errand.order, support::now());
        }
    });
}

void Engine::take_back_errands(plan::DeviceId device) {
    std::erase_if(errands_, [&](const auto& entry) {
        const bool there = entry.second->order.device == device;
        if (there) {
            entry.second->gate.close();
        }
        return there;
    });
}

void Engine::on_misfit(const plan::Misfit& misfit) {
    const device::Facts& facts = facts_[plan::index(misfit.device)];
    const std::uint64_t limit = settings_for(facts, options_).memory_limit;
    add_refusal(
        entries_.at(misfit.job), misfit.device,
        {errc::out_of_memory, fmt::format("it has no room for the {} that the job needs at once; "
                                          "its limits are {}, and {} for one array",
                                          describe_bytes(misfit.bytes), describe_bytes(limit),
                                          describe_bytes(facts.largest_allocation))});
}

} // namespace clsched::runtime
