#include "parts.hpp"
#include "runtime/embedding.hpp"

#include <algorithm>

namespace clsched::python {
namespace {

using Numbers = std::vector<std::uintptr_t>;

template <class Object>
std::vector<Handle<Object>> to_handles(const Numbers& numbers) {
    std::vector<Handle<Object>> handles;
    std::ranges::transform(numbers, std::back_inserter(handles), to_handle<Object>);
    return handles;
}

/// A call shares the scheduler while it runs, since another thread may close it meanwhile.
class SchedulerHandle {
public:
    SchedulerHandle(const std::string& devices, int exec_queues, int retries, double hang_timeout,
                    std::uint64_t memory_limit, const nb::bytes& trace, bool check, int completion,
                    const std::optional<nb::object>& on_device_event, const Numbers& contexts) {
        Options options{
            devices,      exec_queues,   retries, std::chrono::duration<double>(hang_timeout),
            memory_limit, trace.c_str(), check,   static_cast<Completion>(completion)};
        options.contexts = to_handles<_cl_context>(contexts);
        if (on_device_event) {
            options.on_device_event = [held = hold(*on_device_event)](const DeviceEvent& event) {
                in_python([&] {
                    nb::handle(held.get())(static_cast<int>(event.kind), to_tuple(event.device),
                                           to_text(event.reason));
                });
            };
        }
        const Unlocked unlocked;
        scheduler_ = {new Scheduler(std::move(options)), [](const Scheduler* last) {
                          const Unlocked while_it_waits;
                          delete last;
                      }};
    }

    [[nodiscard]] std::shared_ptr<Scheduler> open() const {
        release_dropped();
        if (!scheduler_) {
            throw Error(errc::invalid_argument, "the Scheduler is closed; make a new one");
        }
        embedding::refuse_if_forked(*scheduler_);
        return scheduler_;
    }

    /// Runs `call(scheduler)` without the GIL.
    auto unlocked(auto call) const { // NOLINT(modernize-use-nodiscard): some calls return nothing.
        const std::shared_ptr<Scheduler> scheduler = open();
        const Unlocked unlocked;
        return call(*scheduler);
    }

    void close() {
        std::exchange(scheduler_, nullptr).reset();
        release_dropped();
    }

    void forget_losses(std::uint64_t address, std::uint64_t bytes) const {
        if (scheduler_) {
            embedding::forget_losses(*scheduler_, address, bytes);
        }
    }

private:
    std::shared_ptr<Scheduler> scheduler_;
};

/// It keeps the GIL, unless it waits for the analyser: a submission is too brief to be worth
/// handing that to another thread.
JobHandle submit(const SchedulerHandle& handle, const std::optional<Range>& range, const Task& task,
                 bool split, const std::string& label, int priority, const std::string& devices,
                 const Numbers& after, nb::handle on_failure) {
    const std::shared_ptr<Scheduler> scheduler = handle.open();
    const JobOptions options{label, priority, devices, to_handles<_cl_event>(after)};
    Job job;
    {
        std::optional<Unlocked> unlocked;
        const auto start = [&] {
            if (!range) {
                job = scheduler->submit(task, options);
            } else {
                job = split ? scheduler->parallel_for(*range, task, options)
                            : scheduler->submit(*range, task, options);
            }
        };
        embedding::run_submission(std::cref(start), [&unlocked] {
            if (!unlocked) {
                unlocked.emplace();
            }
        });
    }
    const auto keeper = std::make_shared<Keeper>(on_failure);
    embedding::when_ended(job, [keeper](bool failed) { keeper->let_go(failed); });
    return {job, keeper};
}

/// `source()` gives None at the end.
JobHandle stream(const SchedulerHandle& handle, nb::handle source, nb::handle launch,
                 nb::handle sink, int window, bool ordered) {
    // A generator has no stop token, and nothing can wake one that waits for input.
    constexpr double patience_with_the_source = 0.25;
    auto stages = std::unique_ptr<detail::Stages>(new detail::TypedStages(
        [held = hold(source)] {
            return in_python([&] {
                const nb::object item = nb::handle(held.get())();
                return item.is_none() ? std::nullopt : std::optional(hold(item));
            });
        },
        [held = hold(launch)](const Reference& item) {
            return in_python([&] {
                return nb::cast<JobHandle>(nb::handle(held.get())(nb::handle(item.get()))).job;
            });
        },
        [held = hold(sink)](const Reference& item) {
            in_python([&] { nb::handle(held.get())(nb::handle(item.get())); });
        }));
    return {embedding::start_stream(*handle.open(), std::move(stages), {window, ordered},
                                    patience_with_the_source),
            nullptr};
}

nb::list to_list(const std::vector<DeviceInfo>& devices) {
    nb::list entries;
    for (const DeviceInfo& device : devices) {
        entries.append(to_tuple(device));
    }
    return entries;
}

nb::list list_devices(const std::string& filter) {
    std::vector<DeviceInfo> found;
    {
        const Unlocked unlocked;
        found = devices(filter);
    }
    return to_list(found);
}

/// The host's entry is the last.
nb::list totals_of(const SchedulerHandle& handle) {
    Totals totals = handle.open()->totals();
    totals.devices.push_back(totals.host);
    nb::list entries;
    for (const DeviceTotals& own : totals.devices) {
        entries.append(nb::make_tuple(to_text(own.name), own.items, own.chunks, own.failures,
                                      own.bytes_up, own.bytes_down, own.busy.count(), own.retired));
    }
    return entries;
}

nb::list build(const SchedulerHandle& handle, const Program& program, unsigned dimensions) {
    nb::list entries;
    for (const BuildReport& own : handle.unlocked(
             [&](Scheduler& scheduler) { return scheduler.build(program, dimensions); })) {
        entries.append(nb::make_tuple(to_text(own.name), own.built, to_text(own.log)));
    }
    return entries;
}

nb::object pinned_bytes(const SchedulerHandle& handle, std::uint64_t count) {
    const auto block = handle.unlocked([&](Scheduler& scheduler) {
        return std::make_shared<pinned_vector<std::byte>>(scheduler.pinned<std::byte>(count));
    });
    return array_over(*block, block);
}

} // namespace

nb::tuple to_tuple(const DeviceInfo& device) {
    return nb::make_tuple(device.index, to_text(device.name), to_text(device.vendor),
                          to_text(device.platform), to_text(to_string(device.type)),
                          device.memory_bytes, device.compute_units, device.largest_group,
                          device.local_bytes, device.largest_allocation,
                          to_text(device.driver_version), to_text(device.extensions),
                          std::bit_cast<std::uintptr_t>(device.id));
}

void define_scheduler(nb::module_& module) {
    using Own = const SchedulerHandle&;
    using nb::arg;
    module.def("devices", list_devices);
    nb::class_<SchedulerHandle>(module, "Scheduler")
        .def(nb::init<const std::string&, int, int, double, std::uint64_t, const nb::bytes&, bool,
                      int, const std::optional<nb::object>&, const Numbers&>(),
             arg(), arg(), arg(), arg(), arg(), arg(), arg(), arg(), arg().none(), arg())
        .def("submit", submit, arg().none(), arg(), arg(), arg(), arg(), arg(), arg(), arg())
        .def("explain",
             [](Own handle, const Range& range, const Task& task) {
                 return to_text(
                     handle.unlocked([&](Scheduler& own) { return own.explain(range, task); }));
             })
        .def("stream", stream)
        .def("devices", [](Own handle) { return to_list(handle.open()->devices()); })
        .def("totals", totals_of)
        .def("build", build)
        .def("adopt",
             [](Own handle, std::uintptr_t memory) {
                 return handle.open()->adopt<std::byte>(to_handle<_cl_mem>(memory));
             })
        .def("pinned", pinned_bytes)
        .def("pin",
             [](Own handle, nb::handle array) {
                 const std::span<std::byte> bytes = bytes_of(array);
                 return handle.unlocked([&](Scheduler& own) { return own.pin(bytes); });
             })
        .def("zeros", [](Own handle,
                         std::uint64_t bytes) { return handle.open()->buffer<std::byte>(bytes); })
        .def("buffer",
             [](Own handle, nb::handle array) {
                 const std::span<std::byte> bytes = bytes_of(array);
                 return handle.unlocked([&](Scheduler& own) { return own.buffer(bytes); });
             })
        .def("wait_all",
             [](Own handle) {
                 handle.unlocked([](Scheduler& own) { own.wait_all(); });
                 release_dropped();
             })
        .def("is_idle_within",
             [](Own handle, double seconds) {
                 return handle.unlocked(
                     [&](Scheduler& own) { return embedding::is_idle_within(own, seconds); });
             })
        .def("is_calling", [](Own handle) { return embedding::is_calling(*handle.open()); })
        .def("cancel_all", [](Own handle) { handle.unlocked(embedding::cancel_all); })
        .def("raise_unnoticed", [](Own handle) { embedding::throw_unnoticed(*handle.open()); })
        .def("forget_losses", &SchedulerHandle::forget_losses)
        .def("close", &SchedulerHandle::close);
}

} // namespace clsched::python
