#include "runtime/foreign/contexts.hpp"

#include "device/driver/quirks.hpp"

#include <algorithm>

namespace clsched::runtime {
namespace {

std::vector<cl_device_id> devices_in(cl_context context) {
    std::size_t bytes = 0;
    device::check(clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, nullptr, &bytes),
                  "clGetContextInfo");
    if (device::quirks::shows_no_context(bytes)) {
        throw device::DriverError("clGetContextInfo", CL_INVALID_CONTEXT);
    }
    std::vector<cl_device_id> ids(bytes / sizeof(cl_device_id));
    device::check(clGetContextInfo(context, CL_CONTEXT_DEVICES, bytes,
                                   static_cast<void*>(ids.data()), nullptr),
                  "clGetContextInfo");
    return ids;
}

} // namespace

void adopt_contexts(const std::vector<ContextHandle>& contexts, Configuration& configuration) {
    constexpr const char* what = "one of Options::contexts";
    for (const ContextHandle handle : contexts) {
        const std::vector<cl_device_id> ids = ask_about(handle.get(), what, devices_in);
        const std::shared_ptr<_cl_context> context = configuration.contexts.emplace_back(
            ask_about(handle.get(), what, [](cl_context own) { return device::retain(own); }));
        for (device::DeviceProperties& device : configuration.devices) {
            if (std::ranges::count(ids, device.id) == 0) {
                continue;
            }
            if (device.context && device.context != context) {
                throw Error(
                    errc::invalid_argument,
                    fmt::format("'{}' is in two of Options::contexts; give only one of them",
                                device.info.name));
            }
            device.context = context;
        }
    }
}

void require_adopted(cl_context context, const Configuration& configuration, const char* what) {
    if (std::ranges::none_of(configuration.contexts,
                             [&](const auto& own) { return own.get() == context; })) {
        throw Error(
            errc::invalid_argument,
            fmt::format("{} is foreign to this scheduler; add it to Options::contexts", what));
    }
}

} // namespace clsched::runtime
