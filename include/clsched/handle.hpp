#pragma once

#include <concepts>

// What OpenCL's handles point to. They are named here so that no OpenCL header is needed.
// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
struct _cl_mem;
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

namespace clsched {

/// One of the application's OpenCL objects: a raw handle, or a wrapper whose `get()` gives one, as
/// those of OpenCL-CLHPP and Boost.Compute do. It holds no reference itself, so the object must
/// last until the call that it is given to, which takes its own.
template <class Object>
class Handle {
public:
    Handle(Object* raw) : raw_(raw) {}

    template <class Wrapper>
        requires requires(const Wrapper& own) {
            { own.get() } -> std::convertible_to<Object*>;
        }
    Handle(const Wrapper& wrapper) : raw_(wrapper.get()) {}

    [[nodiscard]] Object* get() const noexcept { return raw_; }

private:
    Object* raw_;
};

using ContextHandle = Handle<_cl_context>;
using EventHandle = Handle<_cl_event>;
using MemoryHandle = Handle<_cl_mem>;

} // namespace clsched
