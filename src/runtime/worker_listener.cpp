#include "runtime/worker_listener.hpp"

#include "support/clock.hpp"

namespace clsched::runtime {
namespace {

/// News of the device is dropped once its worker has been given up. The tables drop news of a batch
/// or a command that they have taken back.
class WorkerListener final : public device::Listener {
public:
    WorkerListener(std::shared_ptr<Engine> engine, plan::DeviceId device, std::uint64_t generation)
        : engine_(std::move(engine)), device_(device), generation_(generation) {}

    void opened() override {
        if_current([&](Core& core) { core.health.on_opened(device_); });
    }
    void built(work::ProgramId program, work::Signatures kernels, std::string warnings) override {
        if_current([&](Core& core) {
            core.builds.on_build(device_, program,
                                 {true, std::move(kernels), {}, false, 0, std::move(warnings)});
        });
    }
    void build_failed(work::ProgramId program, std::string log, bool may_pass) override {
        if_current([&](Core& core) {
            core.builds.on_build(device_, program, {true, {}, std::move(log), may_pass});
        });
    }
    void ran_out(std::uint64_t bytes_held) override {
        if_current([&](Core& core) {
            core.planner.devices().shrink_budget(device_, bytes_held, support::now());
        });
    }
    void failed(const device::Fault& fault) override {
        if_current([&](Core& core) { core.health.retire(device_, fault); });
    }

    std::exception_ptr run_user_code(const std::function<void()>& code) override {
        const Host::Scope scope(*engine_->scheduler->host);
        try {
            code();
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    void claim(device::Batch& batch, plan::Hold hold) override {
        engine_->locked([&](Core& core) { core.batches.claim(batch, hold); });
    }

    /// Ending a batch of small jobs takes nearly as long as launching it, so the worker passes that
    /// on. Best is a thread that is submitting: it would wait for the lock meanwhile, and has the
    /// jobs' records in its cache.
    void delivered(const device::Batch& batch, bool representative) override {
        const Delivery delivery{batch.id, representative};
        // In a loop of submissions, that thread is never away for long.
        const bool is_in_a_loop =
            batch.attempts.size() >= tuning::batch_worth_gathering && support::has_cores_to_spin();
        if (batch.attempts.size() > 1 &&
            engine_->deliveries.give(delivery, is_in_a_loop ? tuning::gap_in_a_burst / 2 : 0)) {
            return;
        }
        const auto accept = [delivery](Core& core) { core.batches.accept(delivery); };
        if (batch.attempts.size() < tuning::batch_worth_a_thread) {
            engine_->transact(accept);
        } else {
            // Weak, since one that is posted after the copiers' end never runs, and would own its
            // owner.
            engine_->copiers->post([weak = std::weak_ptr(engine_), accept] {
                if (const std::shared_ptr<Engine> engine = weak.lock()) {
                    engine->transact(accept);
                }
            });
        }
    }

    void command_ended(const device::Command& command, bool done) override {
        engine_->transact([&](Core& core) { core.buffers.on_command_ended(command, done); });
    }
    void gave_back(const device::Batch& batch) override {
        engine_->transact([&](Core& core) { core.batches.give_back(batch, 0, nullptr); });
    }
    void refused(const device::Batch& batch, std::size_t position,
                 const device::Refusal& refusal) override {
        engine_->transact([&](Core& core) { core.batches.give_back(batch, position, &refusal); });
    }
    void cut_short(const device::Batch& batch, std::size_t position,
                   const device::Refusal* refusal) override {
        engine_->transact([&](Core& core) { core.batches.cut_short(batch, position, refusal); });
    }

private:
    void if_current(auto change) {
        engine_->transact([&](Core& core) {
            if (core.devices[device_].generation == generation_) {
                change(core);
            }
        });
    }

    std::shared_ptr<Engine> engine_;
    plan::DeviceId device_;
    std::uint64_t generation_;
};

} // namespace

std::shared_ptr<device::Worker> start_worker(Engine& engine, plan::DeviceId device,
                                             std::uint64_t generation, bool trial) {
    const device::DeviceProperties& properties = (*engine.configuration)[device];
    device::Settings settings = settings_for(properties, engine.configuration->options);
    settings.trial = trial;
    settings.copiers = engine.copiers;
    settings.recorder = engine.scheduler->recorder;
    settings.position = plan::index(device);
    auto worker = device::make_worker(
        properties, std::move(settings),
        std::make_shared<WorkerListener>(engine.shared_from_this(), device, generation));
    worker->start();
    return worker;
}

} // namespace clsched::runtime
