#include "device/worker.hpp"

#include "device/driver/discovery.hpp"
#include "device/driver/trial.hpp"
#include "device/execution/triage.hpp"
#include "device/feeder.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

namespace clsched::device {
namespace {

/// Runs `call`, and again if the host has no memory for it, since most shortages pass quickly.
auto despite_shortages(const auto& call) {
    constexpr int tries = 4;
    for (int attempt = 1;; ++attempt) {
        try {
            return call();
        } catch (const std::bad_alloc&) {
            if (attempt == tries) {
                throw;
            }
        } catch (const DriverError& error) {
            if (error.code != CL_OUT_OF_HOST_MEMORY) {
                throw;
            }
            if (attempt == tries) {
                throw std::bad_alloc();
            }
        }
        std::this_thread::sleep_for(attempt * std::chrono::milliseconds(5));
    }
}

class OpenClWorker final : public Worker, public std::enable_shared_from_this<OpenClWorker> {
public:
    OpenClWorker(DeviceProperties properties, Settings settings,
                 std::shared_ptr<Listener> listener);

    void start() override;
    void build(work::ProgramId program, std::shared_ptr<const work::Source> source,
               const Variant& variant) override;
    void run(std::shared_ptr<Batch> batch) override { feeder_->add(std::move(batch)); }
    void run(std::shared_ptr<Command> command) override { feeder_->add(std::move(command)); }
    void wake() override { feeder_->wake(); }
    void feed() override { feeder_->feed(); }
    void feed_until(const std::function<bool()>& is_over, plan::Seconds deadline) override {
        feeder_->feed_until(is_over, deadline);
    }
    void adopt(const plan::Allocation& allocation, std::shared_ptr<DeviceBuffer> buffer) override;
    void forget(work::TaskId active) override;
    void forget(work::ProgramId program) override;
    void stop(plan::Seconds deadline) override { feeder_->stop(deadline); }
    void join(plan::Seconds deadline) override;

    [[nodiscard]] std::shared_ptr<const Context> context() const override;
    [[nodiscard]] plan::Seconds last_progress() const override { return feeder_->last_progress(); }
    [[nodiscard]] plan::Seconds preparing_since() const override;
    [[nodiscard]] bool is_setting_up() const override { return setting_up_; }
    [[nodiscard]] bool stuck() const override { return feeder_->stuck(); }
    [[nodiscard]] bool finished() const override { return feeder_->finished(); }

private:
    void post(Feeder::Change change);
    void open();
    void build_now(const std::shared_ptr<const Context>& context, work::ProgramId program,
                   const std::shared_ptr<const work::Source>& source, const Variant& variant);
    void build_fused(const Context& context, work::ProgramId program, const work::Source& source,
                     const Variant& variant);
    void report_shortage(work::ProgramId program, const char* why);
    BuiltProgram set_up(const std::shared_ptr<const Context>& context, const work::Source& source);

    DeviceProperties properties_;
    Settings settings_;
    std::shared_ptr<Listener> listener_;
    std::shared_ptr<const Ticket> ticket_;
    std::shared_ptr<Feeder> feeder_ = std::make_shared<Feeder>(properties_);
    std::promise<std::weak_ptr<const Context>> opening_;
    std::shared_future<std::weak_ptr<const Context>> context_;

    std::atomic<double> opening_since_;
    std::atomic<double> building_since_ = 0;
    std::atomic<std::size_t> builds_pending_ = 0;
    std::atomic<bool> setting_up_ = false;

    support::Threads builder_{"clsched-build", 1};
};

OpenClWorker::OpenClWorker(DeviceProperties properties, Settings settings,
                           std::shared_ptr<Listener> listener)
    : properties_(std::move(properties)), settings_(std::move(settings)),
      listener_(std::move(listener)), ticket_(nofail::make_shared<Ticket>()),
      context_(opening_.get_future()), opening_since_(support::now()) {
    settings_.library = nofail::make_shared<support::Threads>("clsched-library", 1);
}

void OpenClWorker::post(Feeder::Change change) {
    feeder_->add(std::move(change));
    feeder_->wake();
}

void OpenClWorker::start() {
    builder_.start();
    feeder_->start([self = shared_from_this()] { self->open(); });
}

void OpenClWorker::open() {
    const auto turn = quirks::take_turn(properties_);
    try {
        // PoCL would wait for the server while it holds a lock that all of its devices need.
        if (is_disconnected(properties_)) {
            throw std::runtime_error(disconnected);
        }
        const auto context = despite_shortages([&] {
            auto fresh = std::make_shared<const Context>(properties_, ticket_);
            if (settings_.trial) {
                run_trial(*fresh);
            }
            feeder_->open(fresh, settings_, listener_);
            return fresh;
        });
        ticket_ = nullptr;
        opening_.set_value(context);
        opening_since_ = plan::never;
        listener_->opened();
        // The builder has only just begun on the first program.
        post([](Pipeline& pipeline) {
            pipeline.resources().upload_staging.prepare();
            pipeline.resources().download_staging.prepare();
        });
    } catch (const std::exception& error) {
        ticket_ = nullptr;
        opening_.set_value({});
        opening_since_ = plan::never;
        listener_->failed(fault_in(settings_.trial ? "trial" : "opening", error));
    }
}

std::shared_ptr<const Context> OpenClWorker::context() const {
    constexpr std::chrono::seconds patience{30};
    return context_.wait_for(patience) == std::future_status::ready ? context_.get().lock()
                                                                    : nullptr;
}

void OpenClWorker::build(work::ProgramId program, std::shared_ptr<const work::Source> source,
                         const Variant& variant) {
    if (const auto own = source->for_device.find(properties_.info.index);
        own != source->for_device.end()) {
        source = std::shared_ptr(own->second);
    }
    try {
        if (source->setup) {
            settings_.library->start();
        }
    } catch (const std::exception&) {
        // Not from here, where the listener may be holding its lock.
        builder_.post([self = shared_from_this(), program] {
            self->report_shortage(program, "a thread for library steps cannot start");
        });
        return;
    }
    if (builds_pending_++ == 0) {
        building_since_ = support::now();
    }
    support::Threads& threads = source->setup ? *settings_.library : builder_;
    threads.post([self = shared_from_this(), program, source = std::move(source), variant] {
        const std::shared_ptr<const Context> context = self->context_.get().lock();
        if (context && !self->feeder_->is_stopping()) {
            self->building_since_ = support::now();
            const trace::Span span(
                self->settings_.recorder.get(), self->settings_.position,
                {.category = trace::Category::build, .name = "build", .label = source->name});
            variant.fused ? self->build_fused(*context, program, *source, variant)
                          : self->build_now(context, program, source, variant);
        }
        --self->builds_pending_;
    });
}

void OpenClWorker::build_now(const std::shared_ptr<const Context>& context, work::ProgramId program,
                             const std::shared_ptr<const work::Source>& source,
                             const Variant& variant) {
    const auto turn = quirks::take_turn(properties_);
    try {
        work::Signatures signatures;
        auto built = despite_shortages([&] {
            auto own = std::make_shared<BuiltProgram>(
                source->setup ? set_up(context, *source)
                              : device::build(*context, *source, variant));
            signatures.clear();
            for (const auto& [name, kernel] : own->kernels) {
                signatures.emplace(name, kernel.signature);
            }
            return own;
        });
        // A file that only the driver reads may have changed by then.
        if (!source->setup && source->interchangeable) {
            built->request_fused = [weak = weak_from_this(), program, source,
                                    fused = variant]() mutable {
                fused.fused = true;
                if (const std::shared_ptr<OpenClWorker> self = weak.lock()) {
                    self->build(program, source, fused);
                }
            };
        }
        std::string warnings = std::move(built->log);
        // Posted first, so that it reaches the worker before any batch that needs it.
        post([program, built = std::move(built)](Pipeline& pipeline) {
            pipeline.resources().programs[program] = built;
        });
        listener_->built(program, std::move(signatures), std::move(warnings));
    } catch (const BuildError& error) {
        listener_->build_failed(program, nofail::text(error.what()), false);
    } catch (const std::bad_alloc&) {
        report_shortage(program, "the host has no memory left to build the program");
    } catch (const std::exception& error) {
        post([failure = fault_in("build", error)](Pipeline& pipeline) mutable {
            pipeline.fail(std::move(failure));
        });
    }
}

void OpenClWorker::build_fused(const Context& context, work::ProgramId program,
                               const work::Source& source, const Variant& variant) try {
    const auto turn = quirks::take_turn(properties_);
    post([program, fused = std::make_shared<const BuiltProgram>(
                       device::build(context, source, variant))](Pipeline& pipeline) {
        const auto& programs = pipeline.resources().programs;
        if (const auto found = programs.find(program); found != programs.end()) {
            found->second->fused = fused;
        }
    });
} catch (const std::exception&) { // NOLINT(bugprone-empty-catch)
    // The tasks go on being launched singly, which also shows whether the device is at fault.
}

void OpenClWorker::report_shortage(work::ProgramId program, const char* why) {
    listener_->build_failed(program, nofail::text(why), true);
}

BuiltProgram OpenClWorker::set_up(const std::shared_ptr<const Context>& context,
                                  const work::Source& source) {
    std::shared_ptr<_cl_command_queue> queue = context->make_queue();
    detail::Invocation invocation;
    invocation.context = context->get();
    invocation.device = properties_.id;
    invocation.queue = queue.get();
    std::shared_ptr<void> state;
    setting_up_ = true;
    const std::exception_ptr thrown =
        listener_->run_user_code([&] { state = source.setup(invocation); });
    const cl_int finished = clFinish(queue.get());
    feeder_->note_progress();
    setting_up_ = false;
    check(finished, "clFinish");
    if (thrown) {
        throw BuildError(message_of(thrown));
    }
    BuiltProgram built;
    built.kernels[source.name] = {nullptr, work::function_signature(source.name), true, 0, nullptr};
    // It is the application's, and is destroyed where it was made, before what it was made from.
    built.state = {state.get(),
                   [state, queue, context = context, thread = settings_.library](void*) mutable {
                       thread->post([state = std::move(state), queue = std::move(queue),
                                     context = std::move(context)]() mutable {
                           const auto turn = quirks::take_turn(context->properties());
                           state = nullptr;
                           queue = nullptr;
                       });
                   }};
    return built;
}

void OpenClWorker::adopt(const plan::Allocation& allocation, std::shared_ptr<DeviceBuffer> buffer) {
    post([id = allocation.id, buffer = std::move(buffer)](Pipeline& pipeline) {
        pipeline.resources().memory.adopt_resident(id, buffer);
    });
}

void OpenClWorker::forget(work::TaskId active) {
    post([active](Pipeline& pipeline) { pipeline.resources().memory.forget(active); });
}

void OpenClWorker::forget(work::ProgramId program) {
    // By way of the builder, in case the program is still being built.
    builder_.post([self = shared_from_this(), program] {
        self->post([program](Pipeline& pipeline) { pipeline.resources().programs.erase(program); });
    });
}

void OpenClWorker::join(plan::Seconds deadline) {
    // The builder first, because it posts to the other.
    builder_.join(deadline);
    feeder_->join(deadline);
    settings_.library->join(deadline);
}

plan::Seconds OpenClWorker::preparing_since() const {
    return std::min(opening_since_.load(),
                    builds_pending_ > 0 ? building_since_.load() : plan::never);
}

} // namespace

std::shared_ptr<Worker> make_worker(DeviceProperties properties, Settings settings,
                                    std::shared_ptr<Listener> listener) {
    return std::make_shared<OpenClWorker>(std::move(properties), std::move(settings),
                                          std::move(listener));
}

} // namespace clsched::device
