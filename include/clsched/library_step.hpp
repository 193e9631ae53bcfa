#pragma once

// Steps that enqueue another library's work. This header is not part of clsched.hpp, since it
// includes OpenCL's C++ bindings; a program that uses it links to OpenCL itself.

#include <clsched/detail/standard.hpp>

#ifdef CLSCHED_HAS_CXX20

#ifndef CL_HPP_TARGET_OPENCL_VERSION
#define CL_HPP_TARGET_OPENCL_VERSION 120
#ifndef CL_HPP_MINIMUM_OPENCL_VERSION
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#endif
#endif
#include <CL/opencl.hpp>

#include <clsched/detail/code.hpp>
#include <clsched/program.hpp>
#include <clsched/task.hpp>

#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

namespace clsched {

/// A device, as a library needs it.
struct LibraryDevice {
    cl::Context context;
    cl::Device device;
    /// In order. What is enqueued on it follows the earlier steps and precedes the later ones.
    cl::CommandQueue queue;
};

/// One chunk's turn on a device. Valid until the function that gets it returns.
class LibraryCall : public LibraryDevice {
public:
    explicit LibraryCall(detail::Invocation& invocation)
        : LibraryDevice{cl::Context(static_cast<cl_context>(invocation.context), true),
                        cl::Device(static_cast<cl_device_id>(invocation.device), true),
                        cl::CommandQueue(static_cast<cl_command_queue>(invocation.queue), true)},
          chunk(invocation.chunk), events_(&invocation.events) {}

    /// The chunk counts as failed if this command does. Without it, a failure is noticed only on
    /// drivers that fail the queue's later commands too.
    void watch(cl::Event event) const {
        if (event() != nullptr) {
            events_->push_back(event());
            event() = nullptr;
        }
    }

    Chunk chunk;

private:
    std::vector<void*>* events_;
};

/// An array argument on the device. The chunk's slice, with its halo, starts at the buffer's first
/// byte; the buffer may be longer.
class DeviceArray : public cl::Buffer {
public:
    explicit DeviceArray(const detail::Site& site)
        : cl::Buffer(static_cast<cl_mem>(site.memory), true), first_(site.first),
          size_(site.count) {}

    /// Which element of the whole array comes first.
    [[nodiscard]] std::size_t first() const { return first_; }
    /// In elements.
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    std::size_t first_;
    std::size_t size_;
};

namespace detail {

template <class T>
struct LibraryArray {
    static DeviceArray at(const Site& site) { return DeviceArray(site); }
};

struct NoState {
    std::monostate operator()(const LibraryDevice& /*device*/) const { return {}; }
};

} // namespace detail

/// A function that is called like a `Kernel`, and enqueues work on a device's exec queue. Copies
/// share the functions and the states. Immutable, so any thread may call it.
///
/// `setup(const LibraryDevice&)` returns the state of one device; if it throws, that device is not
/// used. `function(State&, const LibraryCall&, arguments...)` gets a `DeviceArray` for each array;
/// if it throws, the job fails with that exception. Without a `setup` there is no `State&`.
///
/// Each device has a thread of its own for these two and for the state's destructor. Like a kernel,
/// `function` may run twice for a chunk, and for a chunk whose job has ended meanwhile. So what
/// they capture by reference must outlive the scheduler.
template <class Setup, class Function>
class LibraryStep {
public:
    LibraryStep(Setup setup, Function function)
        : parts_(std::make_shared<Parts>(Parts{std::move(setup), std::move(function)})),
          name_(detail::name_library_step([parts = parts_](detail::Invocation& invocation) {
              // `new`, since a state that points into itself cannot be moved.
              // NOLINTNEXTLINE(modernize-make-shared)
              return std::shared_ptr<void>(new State(parts->setup(LibraryCall(invocation))));
          })) {}

    explicit LibraryStep(Function function)
        requires std::is_same_v<Setup, detail::NoState>
        : LibraryStep({}, std::move(function)) {}

    template <detail::DeclaredArgument... Arguments>
    [[nodiscard]] Task operator()(Arguments&&... arguments) const {
        const auto call = [parts = parts_](detail::Invocation& invocation, auto&&... values) {
            const LibraryCall own(invocation);
            if constexpr (std::is_same_v<Setup, detail::NoState>) {
                parts->function(own, values...);
            } else {
                parts->function(*static_cast<State*>(invocation.state), own, values...);
            }
        };
        return detail::make_task({name_,
                                  {detail::to_place(arguments)...},
                                  detail::make_code<detail::LibraryArray>(call, arguments...),
                                  nullptr});
    }

private:
    using State = std::invoke_result_t<Setup&, const LibraryDevice&>;

    struct Parts {
        Setup setup;
        Function function;
    };

    std::shared_ptr<Parts> parts_;
    std::shared_ptr<const detail::KernelName> name_;
};

template <class Function>
LibraryStep(Function) -> LibraryStep<detail::NoState, Function>;

} // namespace clsched

#endif
