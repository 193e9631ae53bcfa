#include "calls.hpp"

#include <clsched/error.hpp>

namespace clsched::python {
namespace {

template <class... Arguments>
void raise_result_of(const char* function, const Arguments&... arguments) {
    const nb::object exception =
        nb::module_::import_("clsched._errors").attr(function)(arguments...);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

} // namespace

Raised::Raised(const nb::python_error& error)
    : std::runtime_error(error.what()),
      exception(
          hold(nb::module_::import_("clsched._errors").attr("without_frames")(error.value()))) {}

nb::str to_text(std::string_view bytes) {
    return nb::steal<nb::str>(
        PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

void translate_exceptions() {
    nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*unused*/) {
        try {
            std::rethrow_exception(thrown);
        } catch (const Error& error) {
            raise_result_of("from_library", error.code().value(), to_text(error.what()));
        } catch (const Raised& raised) {
            raise_result_of("copy_of", nb::handle(raised.exception.get()));
        }
    });
}

} // namespace clsched::python
