#pragma once

#include "runtime/engine.hpp"
#include "support/clock.hpp"

namespace clsched::runtime {

/// Carries one worker's news to the engine. News of the device is dropped once that worker has been
/// given up; news of a batch is dropped once that batch has.
class Engine::Link final : public device::Listener {
public:
    Link(std::shared_ptr<Engine> engine, plan::DeviceId device, std::uint64_t life)
        : engine_(std::move(engine)), device_(device), life_(life) {}

    void opened() override {
        if_alive([&] { engine_->on_opened(device_); });
    }
    void built(work::ProgramId program, work::Signatures kernels) override {
        if_alive(
            [&] { engine_->on_build(device_, program, {true, std::move(kernels), {}, false}); });
    }
    void build_failed(work::ProgramId program, std::string log, bool may_pass) override {
        if_alive(
            [&] { engine_->on_build(device_, program, {true, {}, std::move(log), may_pass}); });
    }
    void ran_out(std::uint64_t bytes_held) override {
        if_alive([&] {
            engine_->planner_.devices().shrink_budget(device_, bytes_held, support::now());
        });
    }
    void failed(const device::Fault& failure) override {
        if_alive([&] { engine_->retire(device_, failure); });
    }

    std::exception_ptr run_user_code(const std::function<void()>& code) override {
        const Host::Scope scope(*engine_->host_);
        try {
            code();
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    void claim(device::Batch& batch, plan::Hold hold) override { engine_->claim(batch, hold); }
    void delivered(const device::Batch& batch, bool representative) override {
        engine_->delivered(batch, representative);
    }
    void command_ended(const device::Command& command, bool done) override {
        engine_->command_ended(command, done);
    }
    void gave_back(const device::Batch& batch) override { engine_->give_back(batch, 0, nullptr); }
    void refused(const device::Batch& batch, std::size_t position,
                 const device::Refusal& refusal) override {
        engine_->give_back(batch, position, &refusal);
    }

    void cut_short(const device::Batch& batch, std::size_t position,
                   const device::Refusal* refusal) override {
        engine_->cut_short(batch, position, refusal);
    }

private:
    template <class Change>
    void if_alive(Change change) {
        engine_->transact([&] {
            if (engine_->seats_[device_].life == life_) {
                change();
            }
        });
    }

    std::shared_ptr<Engine> engine_;
    plan::DeviceId device_;
    std::uint64_t life_;
};

} // namespace clsched::runtime
