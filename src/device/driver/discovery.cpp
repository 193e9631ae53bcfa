#include "device/driver/discovery.hpp"

#include "device/driver/quirks.hpp"
#include "support/bytes.hpp"
#include "support/fork.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <set>

#include <unistd.h>

namespace clsched::device {
namespace {

// Queries from extensions, which older headers lack.
constexpr cl_device_info uuid_khr = 0x106A;
constexpr cl_device_info pci_bus_info_khr = 0x410F;
constexpr cl_device_info pci_bus_id_nv = 0x4008;
constexpr cl_device_info pci_slot_id_nv = 0x4009;
constexpr cl_device_info pci_domain_id_nv = 0x400A;
constexpr cl_device_info topology_amd = 0x4037;
constexpr cl_device_info board_name_amd = 0x4038;
constexpr cl_device_info free_memory_amd = 0x4039;
constexpr const char* amd_queries = "cl_amd_device_attribute_query";
constexpr cl_int platform_not_found_khr = -1001;

template <class T>
T ask(cl_device_id device, cl_device_info what) {
    return query<T>(CLSCHED_CALL(clGetDeviceInfo), device, what);
}

/// A checking runtime reports a query from an extension that the device lacks as a misuse.
template <class T>
std::optional<T> try_ask(cl_device_id device, const char* extension, cl_device_info what) {
    T value{};
    const bool known =
        ask<std::string>(device, CL_DEVICE_EXTENSIONS).find(extension) != std::string::npos &&
        clGetDeviceInfo(device, what, sizeof(T), &value, nullptr) == CL_SUCCESS;
    return known ? std::optional(value) : std::nullopt;
}

std::string uuid_of(cl_device_id device) {
    using Uuid = std::array<char, 16>;
    const Uuid uuid = try_ask<Uuid>(device, "cl_khr_device_uuid", uuid_khr).value_or(Uuid{});
    // Mesa gives zeros when it has none.
    return uuid == Uuid{} ? "" : std::string(uuid.begin(), uuid.end());
}

void read_pci_address(DeviceProperties& properties) {
    cl_device_id device = properties.id;
    const auto set = [&](std::optional<unsigned> domain, unsigned bus, unsigned slot,
                         unsigned function) {
        if ((domain.value_or(0) | bus | slot | function) != 0) {
            properties.pci_domain = domain;
            properties.pci_address = fmt::format("{:02x}:{:02x}.{}", bus, slot, function);
        }
    };
    const auto ask_nvidia = [&](cl_device_info what) {
        return try_ask<cl_uint>(device, "cl_nv_device_attribute_query", what);
    };
    if (const auto pci =
            try_ask<std::array<cl_uint, 4>>(device, "cl_khr_pci_bus_info", pci_bus_info_khr)) {
        set((*pci)[0], (*pci)[1], (*pci)[2], (*pci)[3]);
    } else if (const auto bus = ask_nvidia(pci_bus_id_nv)) {
        const cl_uint slot = ask_nvidia(pci_slot_id_nv).value_or(0);
        set(ask_nvidia(pci_domain_id_nv), *bus, slot >> 3U, slot & 7U);
    } else if (const auto amd =
                   try_ask<std::array<cl_uchar, 24>>(device, amd_queries, topology_amd);
               amd && (*amd)[0] == 1) {
        // The last three bytes of cl_device_topology_amd, when its first says "PCIe".
        set(std::nullopt, (*amd)[21], (*amd)[22], (*amd)[23]);
    }
}

/// Zero where it cannot be told.
std::uint64_t host_memory() {
#ifdef _SC_PHYS_PAGES
    return static_cast<std::uint64_t>(std::max(sysconf(_SC_PHYS_PAGES), 0L)) *
           static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
#else
    return 0;
#endif
}

void read_amd_facts(DeviceProperties& properties) {
    // ROCm calls a card by its instruction set, such as "gfx1030".
    const auto board = try_ask<std::array<char, 256>>(properties.id, amd_queries, board_name_amd);
    if (const std::string name = board ? board->data() : "";
        !name.empty() && name != properties.info.name) {
        properties.info.name += " (" + name + ')';
    }
    if (quirks::understates_shared_memory(properties)) {
        properties.info.memory_bytes = std::max(properties.info.memory_bytes, host_memory() / 2);
        properties.largest_allocation = std::max(properties.largest_allocation, host_memory() / 2);
    } else if (const auto free =
                   try_ask<std::array<std::size_t, 2>>(properties.id, amd_queries, free_memory_amd);
               free && (*free)[0] > 0) {
        properties.free_memory = (*free)[0] * kib;
    }
}

/// Every device of `quirks::hangs_when_disconnected` that the process has seen.
struct Connections {
    std::mutex mutex;
    std::set<cl_device_id> devices;
};

Connections& connections() {
    // Never destroyed, because a static scheduler's threads outlive it.
    static auto* const all = new Connections;
    return *all;
}

/// Why the library cannot use the device, or nothing.
std::string objection_to(cl_device_id device) {
    const auto version = ask<std::string>(device, CL_DEVICE_VERSION);
    if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
        return "it supports only " + version + ", and 1.2 is needed";
    }
    if (ask<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE) {
        return "its driver says that it is not available";
    }
    if (ask<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) {
        return "it has no compiler";
    }
    if (ask<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) {
        return "it is big-endian";
    }
    return "";
}

void read_facts(DeviceProperties& properties) {
    cl_device_id id = properties.id;
    const auto type = ask<cl_device_type>(id, CL_DEVICE_TYPE);
    properties.info.type = DeviceType::accelerator;
    if ((type & CL_DEVICE_TYPE_GPU) != 0) {
        properties.info.type = DeviceType::gpu;
    } else if ((type & CL_DEVICE_TYPE_CPU) != 0) {
        properties.info.type = DeviceType::cpu;
    }
    properties.info.vendor = ask<std::string>(id, CL_DEVICE_VENDOR);
    properties.info.memory_bytes = ask<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    properties.device_version = ask<std::string>(id, CL_DEVICE_VERSION);
    properties.driver_version = ask<std::string>(id, CL_DRIVER_VERSION);
    properties.extensions = ask<std::string>(id, CL_DEVICE_EXTENSIONS);
    properties.vendor_id = ask<cl_uint>(id, CL_DEVICE_VENDOR_ID);
    properties.unified_memory = ask<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE;
    properties.dedicated_local_memory =
        ask<cl_device_local_mem_type>(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL;
    properties.compute_units = std::max(1U, ask<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS));
    properties.address_bits = ask<cl_uint>(id, CL_DEVICE_ADDRESS_BITS);
    properties.largest_allocation = ask<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    properties.local_bytes = ask<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE);
    properties.constant_bytes = ask<cl_ulong>(id, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE);
    properties.has_images = ask<cl_bool>(id, CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE;
    if (properties.has_images) {
        properties.largest_2d_image = {ask<std::size_t>(id, CL_DEVICE_IMAGE2D_MAX_WIDTH),
                                       ask<std::size_t>(id, CL_DEVICE_IMAGE2D_MAX_HEIGHT)};
        properties.largest_3d_image = {ask<std::size_t>(id, CL_DEVICE_IMAGE3D_MAX_WIDTH),
                                       ask<std::size_t>(id, CL_DEVICE_IMAGE3D_MAX_HEIGHT),
                                       ask<std::size_t>(id, CL_DEVICE_IMAGE3D_MAX_DEPTH)};
        properties.most_image_layers = ask<std::size_t>(id, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE);
    }
    properties.largest_group = ask<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    const auto sides = ask<std::array<std::size_t, 8>>(id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    std::copy_n(sides.begin(), 3, properties.largest_group_sides.begin());
    if (quirks::hangs_when_disconnected(properties)) {
        const std::scoped_lock lock(connections().mutex);
        connections().devices.insert(id);
    }
    if (quirks::is_remote(properties)) {
        // It has its server's name for it, which a local device may have too.
        properties.info.name += " (remote)";
    } else {
        properties.uuid = uuid_of(id);
        read_pci_address(properties);
        read_amd_facts(properties);
    }
}

void add_device(DeviceProperties properties, Inventory& inventory) {
    std::string objection;
    try {
        properties.info.name = ask<std::string>(properties.id, CL_DEVICE_NAME);
        objection = objection_to(properties.id);
        if (objection.empty()) {
            read_facts(properties);
            objection = is_disconnected(properties) ? disconnected : "";
        }
        if (objection.empty()) {
            inventory.devices.push_back(std::move(properties));
            return;
        }
    } catch (const DriverError& error) {
        objection = error.what();
    }
    inventory.skipped.push_back(
        {fmt::format("device '{}' of {}", properties.info.name, properties.info.platform),
         objection});
}

void add_platform(cl_platform_id platform, Inventory& inventory) {
    DeviceProperties properties;
    properties.platform = platform;
    const auto skip = [&](std::string reason) {
        inventory.skipped.push_back(
            {"platform '" + properties.info.platform + "'", std::move(reason)});
    };
    try {
        properties.info.platform =
            query<std::string>(CLSCHED_CALL(clGetPlatformInfo), platform, CL_PLATFORM_NAME);
        properties.platform_version =
            query<std::string>(CLSCHED_CALL(clGetPlatformInfo), platform, CL_PLATFORM_VERSION);
        cl_uint count = 0;
        const cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
        if (code == CL_DEVICE_NOT_FOUND || (code == CL_SUCCESS && count == 0)) {
            skip("it has no devices");
            return;
        }
        check(code, "clGetDeviceIDs");
        std::vector<cl_device_id> ids(count);
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr),
              "clGetDeviceIDs");
        for (cl_device_id id : ids) {
            properties.id = id;
            add_device(properties, inventory);
        }
    } catch (const DriverError& error) {
        skip(error.what());
    }
}

/// Names prove nothing, since identical cards share them, and one platform never lists a card
/// twice.
bool same_card(const DeviceProperties& a, const DeviceProperties& b) {
    const bool same_domain =
        a.pci_domain && b.pci_domain ? a.pci_domain == b.pci_domain : a.vendor_id == b.vendor_id;
    return a.platform != b.platform &&
           ((!a.uuid.empty() && a.uuid == b.uuid) ||
            (!a.pci_address.empty() && a.pci_address == b.pci_address && same_domain));
}

std::vector<DeviceProperties> number_cards(std::vector<DeviceProperties> found) {
    std::vector<DeviceProperties> cards;
    std::vector<DeviceProperties> repeats;
    for (DeviceProperties& properties : found) {
        // Cards in different domains may look alike, but each appears once on a platform.
        const auto card = std::ranges::find_if(cards, [&](const DeviceProperties& other) {
            return same_card(properties, other) &&
                   std::ranges::none_of(repeats, [&](const DeviceProperties& repeat) {
                       return repeat.platform == properties.platform &&
                              &cards[*repeat.same_as] == &other;
                   });
        });
        if (card == cards.end()) {
            cards.push_back(std::move(properties));
            continue;
        }
        if (quirks::is_generic_platform(*card) && !quirks::is_generic_platform(properties)) {
            std::swap(*card, properties);
        }
        properties.same_as = static_cast<std::size_t>(card - cards.begin());
        repeats.push_back(std::move(properties));
    }
    cards.insert(cards.end(), repeats.begin(), repeats.end());
    for (std::size_t i = 0; i < cards.size(); ++i) {
        DeviceInfo& info = cards[i].info;
        info.index = i;
        info.compute_units = cards[i].compute_units;
        info.largest_group = cards[i].largest_group;
        info.local_bytes = cards[i].local_bytes;
        info.largest_allocation = cards[i].largest_allocation;
        info.driver_version = cards[i].driver_version;
        info.extensions = cards[i].extensions;
        info.id = cards[i].id;
    }
    return cards;
}

} // namespace

bool is_disconnected(const DeviceProperties& device) {
    if (!quirks::hangs_when_disconnected(device)) {
        return false;
    }
    const std::scoped_lock lock(connections().mutex);
    return std::ranges::any_of(connections().devices, [](cl_device_id id) {
        // PoCL refuses any question about such a device, this one too.
        cl_bool available = CL_FALSE;
        clGetDeviceInfo(id, CL_DEVICE_AVAILABLE, sizeof(available), &available, nullptr);
        return available == CL_FALSE;
    });
}

Inventory discover() {
    // A driver's threads stay behind in a fork, and its calls then wait for them for ever.
    static const support::ProcessMark first_user;
    if (first_user.is_forked()) {
        return {{}, {{"every platform", after_fork}}};
    }
    // PoCL lets a second thread see its devices while the first is still initialising them.
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);

    Inventory inventory;
    cl_uint count = 0;
    cl_int code = clGetPlatformIDs(0, nullptr, &count);
    std::vector<cl_platform_id> platforms(code == CL_SUCCESS ? count : 0);
    if (!platforms.empty()) {
        code = clGetPlatformIDs(count, platforms.data(), nullptr);
    }
    if (code != CL_SUCCESS) {
        platforms.clear();
        if (code != platform_not_found_khr) {
            inventory.skipped.push_back(
                {"every platform", DriverError("clGetPlatformIDs", code).what()});
        }
    }
    for (cl_platform_id platform : platforms) {
        add_platform(platform, inventory);
    }
    inventory.devices = number_cards(std::move(inventory.devices));
    return inventory;
}

} // namespace clsched::device
