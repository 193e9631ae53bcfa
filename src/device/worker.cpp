#include "device/worker.hpp"

#include "device/driver/discovery.hpp"
#include "device/driver/trial.hpp"
#include "device/execution/pipeline.hpp"
#include "device/execution/triage.hpp"
#include "support/clock.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

namespace clsched::device {
namespace {

/// A driver that may wake up at any time must find its memory still there.
void keep_for_ever(std::unique_ptr<Pipeline> pipeline) {
    pipeline->write_off();
    nofail::keep_for_ever(nofail::make_shared<std::unique_ptr<Pipeline>>(std::move(pipeline)));
}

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
    void run(std::shared_ptr<Batch> batch) override;
    void run(std::shared_ptr<Command> command) override;
    void forget(work::TaskId active) override;
    void forget(work::ProgramId program) override;
    void stop(plan::Seconds deadline) override;
    void join(plan::Seconds deadline) override;

    [[nodiscard]] std::shared_ptr<const Context> context() const override;
    [[nodiscard]] plan::Seconds last_progress() const override { return last_progress_; }
    [[nodiscard]] plan::Seconds preparing_since() const override;
    [[nodiscard]] bool is_setting_up() const override { return setting_up_; }
    [[nodiscard]] bool stuck() const override { return stop_requested_ && !stop_heard_; }
    [[nodiscard]] bool finished() const override { return finished_; }

private:
    template <class Function>
    void post(Function function);
    template <class Item>
    void add(std::shared_ptr<Item> item);
    void open();
    void build_now(const std::shared_ptr<const Context>& context, work::ProgramId program,
                   const work::Source& source, const Variant& variant);
    void report_shortage(work::ProgramId program, const char* why);
    BuiltProgram set_up(const std::shared_ptr<const Context>& context, const work::Source& source);
    void pump();
    void close();

    DeviceProperties properties_;
    Settings settings_;
    std::shared_ptr<Listener> listener_;
    std::shared_ptr<const Ticket> ticket_;
    std::shared_ptr<Waker> waker_;
    std::promise<std::weak_ptr<const Context>> opening_;
    std::shared_future<std::weak_ptr<const Context>> context_;

    /// These two belong to the worker's thread.
    std::unique_ptr<Pipeline> pipeline_;
    plan::Seconds stop_by_ = plan::never;

    std::atomic<double> last_progress_ = 0;
    std::atomic<double> opening_since_;
    std::atomic<double> building_since_ = 0;
    std::atomic<std::size_t> builds_pending_ = 0;
    std::atomic<bool> setting_up_ = false;
    std::atomic<bool> stop_requested_ = false;
    std::atomic<bool> stop_heard_ = false;
    std::atomic<bool> finished_ = false;

    support::Threads thread_{"clsched-device", 1};
    support::Threads builder_{"clsched-build", 1};
};

OpenClWorker::OpenClWorker(DeviceProperties properties, Settings settings,
                           std::shared_ptr<Listener> listener)
    : properties_(std::move(properties)), settings_(std::move(settings)),
      listener_(std::move(listener)), ticket_(nofail::make_shared<Ticket>()),
      context_(opening_.get_future()), opening_since_(support::now()) {
    settings_.library = nofail::make_shared<support::Threads>("clsched-library", 1);
}

/// Runs `function` on the worker's thread, if the device is still open by then.
template <class Function>
void OpenClWorker::post(Function function) {
    // Weak, since one that is posted after the thread's end never runs, and would own its owner.
    thread_.post([weak = weak_from_this(), function = std::move(function)]() mutable {
        if (const std::shared_ptr<OpenClWorker> self = weak.lock(); self && self->pipeline_) {
            const auto turn = quirks::take_turn(self->properties_);
            function(*self->pipeline_);
        }
    });
}

void OpenClWorker::start() {
    thread_.start();
    builder_.start();
    // A wake-up must not keep the worker alive, or a driver's thread might be the one to destroy
    // it.
    waker_ = Waker::make([this] {
        thread_.post([weak = weak_from_this()] {
            if (const std::shared_ptr<OpenClWorker> self = weak.lock()) {
                self->waker_->answer();
                self->pump();
            }
        });
    });
    thread_.post([self = shared_from_this()] { self->open(); });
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
            pipeline_ =
                std::make_unique<Pipeline>(fresh, settings_, listener_, waker_, last_progress_);
            return fresh;
        });
        ticket_ = nullptr;
        opening_.set_value(context);
        opening_since_ = plan::never;
        listener_->opened();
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
        if (context && !self->stop_requested_) {
            self->building_since_ = support::now();
            const trace::Span span(
                self->settings_.recorder.get(), self->settings_.position,
                {.category = trace::Category::build, .name = "build", .label = source->name});
            self->build_now(context, program, *source, variant);
        }
        --self->builds_pending_;
    });
}

void OpenClWorker::build_now(const std::shared_ptr<const Context>& context, work::ProgramId program,
                             const work::Source& source, const Variant& variant) {
    const auto turn = quirks::take_turn(properties_);
    try {
        work::Signatures signatures;
        auto built = despite_shortages([&] {
            auto own = std::make_shared<BuiltProgram>(
                source.setup ? set_up(context, source) : device::build(*context, source, variant));
            signatures.clear();
            for (const auto& [name, kernel] : own->kernels) {
                signatures.emplace(name, kernel.signature);
            }
            return own;
        });
        // Posted first, so that it reaches the worker before any batch that needs it.
        post([program, built = std::move(built)](Pipeline& pipeline) {
            pipeline.resources().programs[program] = built;
        });
        listener_->built(program, std::move(signatures));
    } catch (const BuildError& error) {
        listener_->build_failed(program, nofail::text(error.what()), false);
    } catch (const std::bad_alloc&) {
        report_shortage(program, "the host has no memory left to build the program");
    } catch (const std::exception& error) {
        post([this, failure = fault_in("build", error)](Pipeline& pipeline) mutable {
            pipeline.fail(std::move(failure));
            pump();
        });
    }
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
    last_progress_ = support::now();
    setting_up_ = false;
    check(finished, "clFinish");
    if (thrown) {
        throw BuildError(message_of(thrown));
    }
    BuiltProgram built;
    built.kernels[source.name] = {nullptr, work::function_signature(source.name), true, 0};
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

template <class Item>
void OpenClWorker::add(std::shared_ptr<Item> item) {
    post([this, item = std::move(item)](Pipeline& pipeline) {
        if (pipeline.empty()) {
            last_progress_ = support::now();
        }
        pipeline.add(item);
        // One round serves all the batches that were assigned together.
        thread_.set_alarm(0, [self = shared_from_this()] { self->pump(); });
    });
}

void OpenClWorker::run(std::shared_ptr<Batch> batch) {
    add(std::move(batch));
}

void OpenClWorker::run(std::shared_ptr<Command> command) {
    add(std::move(command));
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

void OpenClWorker::pump() {
    if (!pipeline_) {
        return;
    }
    const auto turn = quirks::take_turn(properties_);
    const plan::Seconds next = std::min(pipeline_->pump(), stop_by_);
    if (stop_heard_ && (pipeline_->empty() || support::now() >= stop_by_)) {
        close();
    } else if (next == plan::never) {
        thread_.cancel_alarm();
    } else {
        thread_.set_alarm(next, [self = shared_from_this()] { self->pump(); });
    }
}

void OpenClWorker::stop(plan::Seconds deadline) {
    stop_requested_ = true;
    thread_.post([self = shared_from_this(), deadline] {
        self->stop_heard_ = true;
        self->stop_by_ = std::min(self->stop_by_, deadline);
        self->pump();
        if (!self->pipeline_) {
            self->close();
        }
    });
}

void OpenClWorker::close() {
    const auto turn = quirks::take_turn(properties_);
    thread_.cancel_alarm();
    waker_->disconnect();
    if (pipeline_ && (!pipeline_->empty() || is_disconnected(properties_))) {
        keep_for_ever(std::move(pipeline_));
    }
    pipeline_ = nullptr;
    finished_ = true;
}

void OpenClWorker::join(plan::Seconds deadline) {
    // The builder first, because it posts to the other.
    builder_.join(deadline);
    thread_.join(deadline);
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
