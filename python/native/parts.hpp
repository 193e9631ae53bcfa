#pragma once

// The parts of `clsched._core`. The package's Python code checks their arguments and gives them
// their public form; _core.pyi lists them.

#include "calls.hpp"

#include <clsched/clsched.hpp>

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <span>

namespace clsched::python {

using ByteBuffer = Buffer<std::byte>;

struct JobHandle {
    Job job;
    /// Null if the job borrows no arrays.
    std::shared_ptr<Keeper> keeper;
};

/// The memory of a contiguous array, which the caller keeps alive.
std::span<std::byte> bytes_of(nb::handle array);
/// A NumPy array of bytes over memory that `owner` keeps alive.
nb::object array_over(std::span<std::byte> bytes, std::shared_ptr<const void> owner);

/// From PyOpenCL's `int_ptr`.
template <class Object>
Object* to_handle(std::uintptr_t number) {
    return std::bit_cast<Object*>(number);
}

nb::tuple to_tuple(const DeviceInfo& device);

void define_memory(nb::module_& module);
void define_tasks(nb::module_& module);
void define_jobs(nb::module_& module);
void define_scheduler(nb::module_& module);

} // namespace clsched::python
