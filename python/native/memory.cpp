// Arrays and buffers.

#include "parts.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>

namespace clsched::python {
namespace {

/// A job that copies between the buffer and `array`, which it keeps alive.
JobHandle copy_job(const ByteBuffer& buffer, nb::handle array, bool to_buffer) {
    const std::span<std::byte> own = detail::span_of(buffer);
    const std::span<std::byte> other = bytes_of(array);
    const detail::ArrayArgument use =
        detail::describe(to_buffer ? detail::Mode::out : detail::Mode::in, buffer);
    auto copy = [=, object = use.object, kept = hold(array)] {
        detail::copy_bytes(object, (to_buffer ? own : other).data(),
                           (to_buffer ? other : own).data(), own.size(), false);
    };
    const Unlocked unlocked;
    if (to_buffer) {
        detail::check_source(use.object, other);
    }
    return {detail::access_on_host(use, std::move(copy)), nullptr};
}

} // namespace

std::span<std::byte> bytes_of(nb::handle array) {
    Py_buffer view{};
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_SIMPLE) != 0) {
        throw nb::python_error();
    }
    const std::span bytes(static_cast<std::byte*>(view.buf), static_cast<std::size_t>(view.len));
    PyBuffer_Release(&view);
    return bytes;
}

nb::object array_over(std::span<std::byte> bytes, std::shared_ptr<const void> owner) {
    using Owner = std::shared_ptr<const void>;
    const nb::capsule capsule(new Owner(std::move(owner)),
                              [](void* own) noexcept { delete static_cast<Owner*>(own); });
    return nb::cast(nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()}, capsule));
}

void define_memory(nb::module_& module) {
    nb::class_<ByteBuffer>(module, "Buffer")
        .def("size", &ByteBuffer::size)
        .def("view", &ByteBuffer::view<std::uint64_t, std::uint64_t>)
        .def("copy", copy_job)
        .def("checkpoint",
             [](const ByteBuffer& buffer) {
                 const Unlocked unlocked;
                 return JobHandle{buffer.checkpoint(), nullptr};
             })
        .def("host_copy", [](const ByteBuffer& buffer) {
            return array_over(detail::span_of(buffer), std::make_shared<ByteBuffer>(buffer));
        });

    nb::class_<Pin>(module, "Pin").def("release", [](Pin& pin) {
        Pin own = std::move(pin);
        const Unlocked unlocked;
        own = {};
    });
}

} // namespace clsched::python
