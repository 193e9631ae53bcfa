#pragma once

// The layer's objects and its one lock.

#include "virtual_gpu.hpp"

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

namespace vgpu {

double now();
void sleep_until(double when);

/// Thrown inside an API function, and returned by it.
struct Error {
    cl_int code;
};

struct Platform {
    std::string name;
    bool broken = false;
    Vendor vendor = Vendor::none;
};

struct Device {
    Gpu gpu;
    std::size_t index = 0;
    Platform* platform = nullptr;
    Statistics statistics;
    std::uint64_t allocated = 0;
    std::size_t commands = 0;
    std::array<std::size_t, 3> running{};
    /// Signalled whenever one of its commands is flushed or ends.
    std::condition_variable changed;
};

struct Object {
    Object() = default;
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    virtual ~Object() = default;

    /// The application has dropped its last reference.
    virtual void on_release() {}
};

struct Context : Object {
    Device* device = nullptr;
    cl_int dead = CL_SUCCESS;
};

struct Child : Object {
    std::shared_ptr<Context> context;
};

struct Memory : Child {
    ~Memory() override;

    /// A failing kernel spoils all of a buffer, of which a transfer may be using another part.
    std::mutex contents;
    std::byte* data = nullptr;
    std::size_t size = 0;
    bool owns_data = false;
    bool pinned = false;
    bool mapped = false;
    /// Counted against the device's memory.
    bool resident = false;
    cl_mem real = nullptr;
    /// For an image, which is PoCL's from the start and has no `data`.
    std::size_t pixel_bytes = 0;
};

struct Sampler : Child {
    ~Sampler() override;

    cl_sampler real = nullptr;
};

struct Program : Child {
    std::string source;
    cl_program real = nullptr;
    /// It is built for OpenCL C 2.0 or later.
    bool allows_uneven_groups = false;
};

struct Kernel : Child {
    struct Argument {
        std::size_t size = 0;
        std::string bytes;
        std::weak_ptr<Memory> memory;
        bool is_memory = false;
        std::shared_ptr<Sampler> sampler;
    };

    cl_kernel real = nullptr;
    std::vector<Argument> arguments;
    bool allows_uneven_groups = false;
    /// Zero without a `reqd_work_group_size`.
    std::size_t required_items = 0;
    /// It is the library's own, and goes through memory as quickly as a copy on the device.
    bool finds_changes = false;
};

struct Queue;

struct Event : Child {
    struct Callback {
        void(CL_CALLBACK* function)(cl_event, cl_int, void*);
        void* data;
    };

    /// Null for a user event.
    const Queue* queue = nullptr;
    /// The user events that it follows, directly or not, and that were unset when it was enqueued.
    std::vector<std::weak_ptr<Event>> gates;
    cl_int status = CL_QUEUED;
    /// On the device's own timeline, which does not drift when the host is slow to wake a thread.
    double flushed_at = unlimited;
    double queued_at = now();
    double started_at = 0;
    double ended_at = 0;
    bool profiled = false;
    /// Among its device's commands.
    std::size_t number = 0;
    /// Of the failure that it had, or that it follows.
    std::optional<Fault> failure;
    std::vector<Callback> callbacks;
};

struct Command {
    std::shared_ptr<Event> event;
    std::vector<std::shared_ptr<Event>> waits;
    Stage stage = Stage::kernel;
    /// Bytes, or items.
    double amount = 0;
    /// Those that a command of the kernel stage reads or writes in the device's memory.
    double device_bytes = 0;
    std::optional<Fault> fault;
    /// `Machine::wakes` when it was enqueued, so that it misses none that comes before its turn.
    std::size_t wakes = 0;
    std::vector<std::shared_ptr<Memory>> memories;
    /// Told whether to go wrong. Runs with the lock only if so.
    std::function<void(bool spoil)> action;
};

struct Queue : Child, std::enable_shared_from_this<Queue> {
    void flush();
    void on_release() override;

    std::deque<Command> commands;
    std::shared_ptr<Event> last;
    bool profiling = false;
    bool has_thread = false;
    bool released = false;
};

struct Machine {
    struct Reference {
        std::shared_ptr<Object> object;
        std::size_t count = 1;
    };

    std::mutex mutex;
    /// For what a buffer's destructor changes, which may run with or without the first.
    std::mutex accounts;
    /// PoCL is used by one thread at a time, which keeps its own bugs out of the tests.
    std::recursive_mutex real_mutex;

    const cl_icd_dispatch* next = nullptr;
    cl_device_id real_device = nullptr;
    cl_context real_context = nullptr;
    cl_command_queue real_queue = nullptr;

    /// Earlier configurations stay allocated, since an abandoned thread may still refer to them.
    std::deque<Platform> all_platforms;
    std::deque<Device> all_devices;
    std::vector<Platform*> platforms;
    std::vector<Device*> devices;

    std::unordered_map<const void*, Reference> objects;
    std::map<const std::byte*, const Memory*> pinned;
    std::vector<Fault> faults;
    std::size_t wakes = 0;
    double clock_start = 0;
    std::thread::id caller;
    std::vector<std::string> violations;
};

Machine& machine();
using Lock = std::unique_lock<std::mutex>;

/// Set while the application's callback runs on this thread.
bool& in_callback();
void run_callback(const std::shared_ptr<Event>& event, Event::Callback callback, cl_int status);
/// The fault that strikes this call or command, if any. Refusals and hangs in the call happen here.
std::optional<Fault> meet_fault(Lock& lock, Device& device, Context* context, Stage stage,
                                std::uint64_t first = 0, std::uint64_t count = 0);
/// What AMD and NVIDIA report as a limit that is none.
inline constexpr std::size_t usual_group = 256;

inline constexpr int noise = 0xEE;

struct Ordering {
    cl_uint count;
    const cl_event* waits;
    cl_event* event;
};

void add(Lock& lock, Queue& queue, Command command, const Ordering& ordering, bool blocking);
/// PoCL's buffer over the same bytes. Only with `Machine::real_mutex`.
cl_mem real_memory(Memory& memory);
bool make_resident(Memory& memory);
void wait_for(Lock& lock, Event& event);

/// Makes `is_in_driver` true for a scope.
struct InDriver {
    InDriver();
    InDriver(const InDriver&) = delete;
    InDriver& operator=(const InDriver&) = delete;
    ~InDriver();
};

/// Runs an API function under the lock.
template <class Body>
cl_int api(Body body) {
    const InDriver inside;
    Lock lock(machine().mutex);
    if (in_callback()) {
        machine().violations.emplace_back("an OpenCL call inside an event callback");
    }
    try {
        body(lock);
        return CL_SUCCESS;
    } catch (const Error& error) {
        return error.code;
    }
}

/// The same for one that returns something, and its error through a pointer.
template <class Handle, class Body>
Handle creating(cl_int* error, Body body) {
    void* result = nullptr;
    const cl_int code = api([&](Lock& lock) { result = body(lock); });
    if (error != nullptr) {
        *error = code;
    }
    return static_cast<Handle>(result);
}

/// Calls PoCL without the layer's lock, which the other devices' queues need meanwhile.
template <class Call>
auto on_pocl(Lock& lock, Call call) {
    lock.unlock();
    std::unique_lock real(machine().real_mutex);
    const auto result = call(*machine().next);
    real.unlock();
    lock.lock();
    return result;
}

[[noreturn]] void violate(const std::string& what, cl_int code);

inline void pass_on(cl_int code) {
    if (code != CL_SUCCESS) {
        throw Error{code};
    }
}

template <class T>
std::shared_ptr<T> find(const void* handle) {
    const auto found = machine().objects.find(handle);
    auto object = found == machine().objects.end()
                      ? nullptr
                      : std::dynamic_pointer_cast<T>(found->second.object);
    if (!object) {
        violate("a handle that was released, or is of another type", CL_INVALID_VALUE);
    }
    if constexpr (std::is_base_of_v<Child, T>) {
        pass_on(object->context->dead);
    } else if constexpr (std::is_same_v<T, Context>) {
        pass_on(object->dead);
    }
    return object;
}

inline std::uintptr_t handle_of(const Object* object) {
    return reinterpret_cast<std::uintptr_t>(object);
}

inline void* publish(std::shared_ptr<Object> object) {
    void* handle = object.get();
    machine().objects.emplace(handle, Machine::Reference{std::move(object)});
    return handle;
}

template <class T>
std::shared_ptr<T> make_child(const std::shared_ptr<Context>& context) {
    auto child = std::make_shared<T>();
    child->context = context;
    return child;
}

/// Where a clGet...Info function puts its answer.
struct Answer {
    std::size_t capacity;
    void* value;
    std::size_t* size;

    void bytes(const void* data, std::size_t length) const {
        if (value != nullptr) {
            pass_on(capacity < length ? CL_INVALID_VALUE : CL_SUCCESS);
            std::memcpy(value, data, length);
        }
        if (size != nullptr) {
            *size = length;
        }
    }
    void text(const std::string& string) const { bytes(string.c_str(), string.size() + 1); }
    template <class T>
    void operator()(const T& plain) const {
        bytes(&plain, sizeof(plain));
    }
};

void add_platform_calls(cl_icd_dispatch& table);
void add_program_calls(cl_icd_dispatch& table);
void add_command_calls(cl_icd_dispatch& table);
void add_transfer_calls(cl_icd_dispatch& table);
void add_image_calls(cl_icd_dispatch& table);

} // namespace vgpu
