#include "capi/handles.hpp"
#include "capi/lists.hpp"

namespace clsched::capi {
namespace {

using DeviceList = List<clsched_device_list, DeviceInfo, clsched_device_info>;

static_assert(CLSCHED_GPU == static_cast<int>(DeviceType::gpu) &&
              CLSCHED_CPU == static_cast<int>(DeviceType::cpu) &&
              CLSCHED_ACCELERATOR == static_cast<int>(DeviceType::accelerator));

} // namespace

clsched_device_info view_of(const DeviceInfo& device) {
    return {.index = device.index,
            .name = device.name.c_str(),
            .vendor = device.vendor.c_str(),
            .platform = device.platform.c_str(),
            .driver_version = device.driver_version.c_str(),
            .extensions = device.extensions.c_str(),
            .id = device.id,
            .memory_bytes = device.memory_bytes,
            .compute_units = device.compute_units,
            .largest_group = device.largest_group,
            .local_bytes = device.local_bytes,
            .largest_allocation = device.largest_allocation,
            .type = static_cast<clsched_device_type>(device.type)};
}

} // namespace clsched::capi

using namespace clsched;
using namespace clsched::capi;

clsched_result clsched_devices(const char* filter, clsched_device_list** list) {
    return guarded(__func__, [&] {
        auto& result = result_at(list, "list");
        result = new DeviceList(devices(filter == nullptr ? "all" : filter), view_of);
    });
}

clsched_result clsched_scheduler_devices(const clsched_scheduler* scheduler,
                                         clsched_device_list** list) {
    return guarded(__func__, [&] {
        auto& result = result_at(list, "list");
        result = new DeviceList(value_of(scheduler, "scheduler").devices(), view_of);
    });
}

clsched_result clsched_device_list_release(clsched_device_list* list) {
    delete static_cast<DeviceList*>(list);
    return CLSCHED_OK;
}

clsched_result clsched_device_has(const clsched_device_info* device, const char* extension,
                                  int* has) {
    return guarded(__func__, [&] {
        int& result = result_at(has, "has");
        DeviceInfo own;
        own.extensions = text_or_empty(not_null(device, "device")->extensions);
        result = own.has(not_null(extension, "extension")) ? 1 : 0;
    });
}
