#pragma once

#include <clsched/buffer.hpp>
#include <clsched/detail/export.hpp>
#include <clsched/devices.hpp>
#include <clsched/job.hpp>
#include <clsched/options.hpp>
#include <clsched/pin.hpp>
#include <clsched/pinned_vector.hpp>
#include <clsched/range.hpp>
#include <clsched/task.hpp>

#include <clsched/detail/memory.hpp>
#include <clsched/detail/stream.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace clsched {

class Program;

namespace runtime {
class Engine;
} // namespace runtime

/// Owns the devices and the threads that feed them. Every member function is thread-safe, and
/// handlers may call them. Jobs are ordered by their data within one scheduler only.
class CLSCHED_API Scheduler {
public:
    Scheduler() : Scheduler(Options{}) {}
    /// Throws `Error` for an option out of range, or a filter that leaves neither a device nor the
    /// host.
    explicit Scheduler(Options options);
    Scheduler(const Scheduler&) = delete;
    Scheduler& operator=(const Scheduler&) = delete;
    /// Waits like `wait_all`, without throwing.
    ~Scheduler();

    [[nodiscard]] const std::vector<DeviceInfo>& devices() const;
    /// Cheap enough to be polled, and needs no trace.
    [[nodiscard]] Totals totals() const;

    /// Runs the task whole, on whichever device is best. Returns at once, except that a program's
    /// first job waits for the analysis of its source.
    Job submit(const Range& range, Task task, const JobOptions& options = {});

    /// The same for a task that needs no range: host steps, library steps, and kernels that have
    /// their own.
    Job submit(Task task, const JobOptions& options = {});

    /// Splits the range into chunks across the devices. Returns as soon as `submit` does.
    Job parallel_for(const Range& range, Task task, const JobOptions& options = {});

    /// Says how `parallel_for` would cut the range and each array, and which line of the kernel
    /// stops a better choice. Nothing runs.
    [[nodiscard]] std::string explain(const Range& range, Task task) const;

    /// Builds and analyses the program now, for ranges of so many dimensions, and waits for that.
    /// There is one entry for each of `devices()`. A failure is no `Error` here.
    std::vector<BuildReport> build(const Program& program, unsigned dimensions = 1);

    /// Takes items from `source()`, a `std::optional`, until it is empty. Each goes to
    /// `launch(item)`, which submits its work and returns a `Job` of it, and when all of that is
    /// done to `sink(item)`. Returns at once, with a job that stands for the whole stream.
    ///
    /// `source` and `launch` run on one thread of the stream's own, and `sink` on another, unless
    /// 16 streams are open already: further ones share threads. A source that can block may take a
    /// `std::stop_token`. A failure or a cancel ends the stream once no function is running and no
    /// job holds an item.
    template <class Source, class Launch, class Sink>
    Job stream(Source source, Launch launch, Sink sink, const StreamOptions& options = {}) {
        return start_stream(std::make_unique<detail::TypedStages<Source, Launch, Sink>>(
                                std::move(source), std::move(launch), std::move(sink)),
                            options);
    }

    /// Waits for every job and handler, then throws the first failure that nobody has seen.
    /// In code that the scheduler is running it throws `would_deadlock`.
    void wait_all();

    /// `count` elements whose bytes are all zero.
    template <detail::Plain T, detail::Integer Count>
    [[nodiscard]] Buffer<T> buffer(Count count) {
        const std::uint64_t size = detail::count(count, 0, "a Buffer's size");
        std::shared_ptr<detail::DataObject> object = allocate_buffer(size, sizeof(T));
        T* data = static_cast<T*>(detail::host_copy_of(*object));
        return {std::move(object), data, static_cast<std::size_t>(size)};
    }

    /// A copy of `x`.
    template <class X>
        requires detail::Elements<const X>
    [[nodiscard]] auto buffer(const X& x) {
        const auto elements = detail::span_of(x);
        auto result = buffer<std::ranges::range_value_t<X>>(elements.size());
        detail::check_source(result.object_.get(), std::as_bytes(elements));
        detail::copy_bytes(result.object_.get(), result.data_, elements.data(),
                           elements.size_bytes(), true);
        return result;
    }

    /// A `Buffer` whose home is this buffer object, of one of `Options::contexts`. It is retained
    /// for as long as the result or a job needs it. Each job takes its contents as they are, and
    /// has left its results there when it ends; in between the application may use it freely.
    template <detail::Plain T>
    [[nodiscard]] Buffer<T> adopt(MemoryHandle memory) {
        const detail::ArrayArgument array = adopt_memory(memory, sizeof(T));
        return {std::const_pointer_cast<detail::DataObject>(
                    std::static_pointer_cast<const detail::DataObject>(array.owner)),
                static_cast<T*>(array.data), static_cast<std::size_t>(array.count)};
    }

    /// `count` value-initialised elements. Where no device gains from pinned memory, or the driver
    /// has none left, the memory is ordinary.
    template <detail::Plain T, detail::Integer Count>
    [[nodiscard]] pinned_vector<T> pinned(Count count) {
        const std::uint64_t size = detail::count(count, 0, "a pinned_vector's size");
        return {allocate_pinned(size, sizeof(T)), static_cast<std::size_t>(size)};
    }

    /// Pins `x` where it is for as long as the result lives. That costs about as much as staging
    /// it twice, so it pays for memory that many jobs use. `x` must outlive the result.
    template <detail::Memory X>
        requires(!detail::is_buffer<std::remove_cvref_t<X>>)
    [[nodiscard]] Pin pin(X&& x) {
        const detail::ArrayArgument array = detail::describe(detail::Mode::in, x);
        return pin_bytes(array.data, array.count * array.element.size, array.owner);
    }

private:
    friend struct detail::Access;

    Job start_stream(std::unique_ptr<detail::Stages> stages, const StreamOptions& options);
    std::shared_ptr<detail::DataObject> allocate_buffer(std::uint64_t count,
                                                        std::size_t element_bytes);
    detail::ArrayArgument adopt_memory(MemoryHandle memory, std::size_t element_bytes);
    Pin pin_bytes(void* data, std::size_t bytes, std::shared_ptr<const void> owner);
    std::shared_ptr<void> allocate_pinned(std::uint64_t count, std::size_t element_bytes);

    std::shared_ptr<runtime::Engine> engine_;
};

} // namespace clsched
