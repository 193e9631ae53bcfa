// Transfers and copies of buffers. A plain one is a rectangle of one row.

#include "machine.hpp"

namespace vgpu {
namespace {

using Three = const std::size_t*;

/// One side of a transfer.
struct Rows {
    std::size_t offset = 0;
    std::size_t pitch = 0;
};

struct Extent {
    std::size_t bytes = 0;
    std::size_t rows = 1;

    [[nodiscard]] std::size_t end_in(Rows side) const {
        return side.offset + ((rows - 1) * side.pitch) + bytes;
    }
    /// NVIDIA also wants room for a whole pitch in the last row.
    [[nodiscard]] bool fits(Rows side, const Memory& memory) const {
        return bytes > 0 && rows > 0 && (rows == 1 || side.pitch >= bytes) &&
               end_in(side) <= memory.size && rows * side.pitch <= memory.size;
    }
    /// A spoilt one leaves noise in the first half of each row.
    void move(std::byte* to, Rows target, const std::byte* from, Rows source, bool spoil) const {
        for (std::size_t row = 0; row < rows; ++row) {
            std::byte* out = to + target.offset + (row * target.pitch);
            const std::byte* in = from + source.offset + (row * source.pitch);
            if (spoil) {
                std::memset(out, noise, (bytes + 1) / 2);
            } else if (out != in) {
                std::memcpy(out, in, bytes);
            }
        }
    }
};

Rows rows_at(Three origin, std::size_t pitch) {
    return {origin[0] + (origin[1] * pitch), pitch};
}

bool is_pinned(const Device& device, const std::byte* host, std::size_t size) {
    if (device.gpu.is_apu) {
        return true;
    }
    const std::scoped_lock accounts(machine().accounts);
    const auto after = machine().pinned.upper_bound(host);
    if (after == machine().pinned.begin()) {
        return false;
    }
    const Memory& memory = *std::prev(after)->second;
    const Device& owner = *memory.context->device;
    return host + size <= memory.data + memory.size && owner.platform == device.platform &&
           (device.gpu.vendor != Vendor::amd || (&owner == &device && memory.mapped));
}

cl_int transfer(Stage stage, cl_command_queue handle, cl_mem buffer, cl_bool blocking,
                Rows on_device, Extent extent, const void* pointer, Rows on_host,
                const Ordering& ordering) {
    return api([&](Lock& lock) {
        const auto queue = find<Queue>(handle);
        const auto memory = find<Memory>(buffer);
        auto* host = static_cast<std::byte*>(const_cast<void*>(pointer));
        Device& device = *queue->context->device;
        if (!extent.fits(on_device, *memory)) {
            violate("a transfer that is empty or outside its buffer", CL_INVALID_VALUE);
        }
        const std::size_t size = extent.rows * extent.bytes;
        Command command;
        command.stage = stage;
        command.amount = static_cast<double>(size);
        command.memories = {memory};
        command.fault = meet_fault(lock, device, queue->context.get(), stage);
        const bool up = stage == Stage::upload;
        command.action = [=, own = memory.get()](bool spoil) {
            const std::scoped_lock contents(own->contents);
            up ? extent.move(own->data, on_device, host, on_host, spoil)
               : extent.move(host, on_host, own->data, on_device, spoil);
        };
        const bool ordinary =
            !device.gpu.is_cpu && !is_pinned(device, host, extent.end_in(on_host));
        ++(up ? device.statistics.uploads : device.statistics.downloads);
        (up ? device.statistics.bytes_up : device.statistics.bytes_down) += size;
        device.statistics.rectangles += extent.rows > 1 ? 1 : 0;
        device.statistics.ordinary_transfers += ordinary ? 1 : 0;
        add(lock, *queue, std::move(command), ordering,
            blocking != 0 || (ordinary && device.gpu.ordinary_memory_blocks));
    });
}

template <Stage Way, class Pointer>
cl_int CL_API_CALL transfer_run(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                std::size_t offset, std::size_t size, Pointer host, cl_uint count,
                                const cl_event* waits, cl_event* event) {
    return transfer(Way, queue, buffer, blocking, {offset}, {size}, host, {},
                    {count, waits, event});
}

template <Stage Way, class Pointer>
cl_int CL_API_CALL transfer_rows(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                 Three origin, Three host_origin, Three region, std::size_t pitch,
                                 std::size_t /*slice_pitch*/, std::size_t host_pitch,
                                 std::size_t /*host_slice_pitch*/, Pointer host, cl_uint count,
                                 const cl_event* waits, cl_event* event) {
    return transfer(Way, queue, buffer, blocking, rows_at(origin, pitch), {region[0], region[1]},
                    host, rows_at(host_origin, host_pitch), {count, waits, event});
}

/// A copy on the device counts as a kernel of no items.
cl_int copy(cl_command_queue handle, cl_mem source, cl_mem target, Rows from, Rows to,
            Extent extent, const Ordering& ordering) {
    return api([&](Lock& lock) {
        const auto queue = find<Queue>(handle);
        Command command;
        command.memories = {find<Memory>(source), find<Memory>(target)};
        if (!extent.fits(from, *command.memories[0]) || !extent.fits(to, *command.memories[1])) {
            violate("a copy that is empty or outside its buffers", CL_INVALID_VALUE);
        }
        command.device_bytes = 2 * static_cast<double>(extent.rows * extent.bytes);
        command.fault =
            meet_fault(lock, *queue->context->device, queue->context.get(), Stage::kernel);
        command.action = [=, in = command.memories[0]->data, out = command.memories[1]->data](
                             bool spoil) { extent.move(out, to, in, from, spoil); };
        add(lock, *queue, std::move(command), ordering, false);
    });
}

cl_int CL_API_CALL copy_run(cl_command_queue queue, cl_mem source, cl_mem target, std::size_t from,
                            std::size_t to, std::size_t size, cl_uint count, const cl_event* waits,
                            cl_event* event) {
    return copy(queue, source, target, {from}, {to}, {size}, {count, waits, event});
}

cl_int CL_API_CALL copy_rows(cl_command_queue queue, cl_mem source, cl_mem target, Three from,
                             Three to, Three region, std::size_t source_pitch,
                             std::size_t /*source_slice_pitch*/, std::size_t target_pitch,
                             std::size_t /*target_slice_pitch*/, cl_uint count,
                             const cl_event* waits, cl_event* event) {
    return copy(queue, source, target, rows_at(from, source_pitch), rows_at(to, target_pitch),
                {region[0], region[1]}, {count, waits, event});
}

} // namespace

void add_transfer_calls(cl_icd_dispatch& table) {
    table.clEnqueueWriteBuffer = transfer_run<Stage::upload, const void*>;
    table.clEnqueueReadBuffer = transfer_run<Stage::download, void*>;
    table.clEnqueueWriteBufferRect = transfer_rows<Stage::upload, const void*>;
    table.clEnqueueReadBufferRect = transfer_rows<Stage::download, void*>;
    table.clEnqueueCopyBuffer = copy_run;
    table.clEnqueueCopyBufferRect = copy_rows;
}

} // namespace vgpu
