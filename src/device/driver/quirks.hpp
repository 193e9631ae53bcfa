#pragma once

// Every place where the library treats one driver differently from another.

#include "device/driver/properties.hpp"

#include <mutex>
#include <string_view>

namespace clsched::device::quirks {

/// PoCL-Remote shows another machine's device, and repeats what that machine's driver says of it.
bool is_remote(const DeviceProperties& properties);

/// PoCL-Remote sends a queue's next command only when it has heard that the last one has ended.
/// Only then does the server stamp it as queued.
bool sends_commands_singly(const DeviceProperties& properties);

/// When a server dies, PoCL-Remote fails no command and returns from no call that needs an answer.
/// It only stops calling that server's devices available. The other servers, which are its peers,
/// fall silent too, with no sign at all.
bool hangs_when_disconnected(const DeviceProperties& properties);

/// PoCL-Remote gives zeros for a kernel's `reqd_work_group_size`. It passes on the kernel's
/// attributes as text, if the server's driver has any.
bool may_hide_required_groups(const DeviceProperties& properties);

/// PoCL-Remote reports a launch as complete when the server's driver has refused it.
bool hides_refused_launches(const DeviceProperties& properties);

/// Mapping a remote device's buffer only sends its bytes over the network once more, and Oclgrind
/// has no link.
bool gains_from_pinning(const DeviceProperties& properties);

/// Intel's GPU driver transfers directly only from memory that it has allocated. It would also
/// give the application's memory a twin on the card.
bool can_pin_in_place(const DeviceProperties& properties);

/// ROCm knows a transfer's pointer as pinned only while a buffer is mapped there.
bool pins_only_mapped_memory(const DeviceProperties& properties);

/// On Intel's discrete cards a CL_MEM_ALLOC_HOST_PTR buffer takes the card's memory as well, so
/// pinned memory comes from cl_intel_unified_shared_memory.
bool pins_through_shared_memory(const DeviceProperties& properties);

/// ROCm gives its preferred work-group size as the device's limit, and runs a larger one if a
/// kernel's attributes ask for it.
bool understates_largest_group(const DeviceProperties& properties);

/// For an APU, ROCm gives the size of the reserved video memory, which limits no buffer that lies
/// in the host's pages.
bool understates_shared_memory(const DeviceProperties& properties);

/// Whether memory that is pinned for one device is pinned for the other. ROCm keeps that record for
/// each device and Intel's driver for each context; to any other driver it is ordinary memory.
bool share_pinned_memory(const DeviceProperties& one, const DeviceProperties& other);

/// Oclgrind is not thread-safe, even across contexts. So a thread holds this while it calls that
/// driver. For any other it locks nothing.
[[nodiscard]] std::unique_lock<std::recursive_mutex> take_turn(const DeviceProperties& properties);

/// PoCL's single-threaded device and Oclgrind run a kernel inside the call that enqueues or flushes
/// it, and a remote device's calls may wait for its server.
bool may_block_an_enqueue(const DeviceProperties& properties);

/// NVIDIA's compiler and Oclgrind's ignore `#line` in their messages, and call the text this.
std::string_view anonymous_source(const DeviceProperties& properties);

/// NVIDIA delivers a callback up to 20 ms late, and spins a thread while any is registered.
bool has_slow_callbacks(const DeviceProperties& properties);

/// After a kernel fails on NVIDIA, so does every later command of its context. The last kernel's
/// event then speaks for a whole batch, which matters because an event costs more than a launch.
bool fails_everything_after_a_fault(const DeviceProperties& properties);

/// NVIDIA reports a command as submitted only once it needs nothing more from the host, such as a
/// user event, and it can then fail only with its context. So a queue of ours loses nothing by
/// waiting for it. Elsewhere that wait might never end, or take the queue down with a failure.
bool can_chain_submitted_commands(const DeviceProperties& properties);

/// Beside the standard's codes for a build: NVIDIA gives CL_INVALID_BINARY for a function that is
/// never defined, and ROCm the codes of clCompileProgram and clLinkProgram for an unknown option.
inline bool blames_the_program(cl_int code) {
    return code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS ||
           code == CL_COMPILER_NOT_AVAILABLE || code == CL_INVALID_BINARY ||
           code == CL_INVALID_COMPILER_OPTIONS || code == CL_INVALID_LINKER_OPTIONS ||
           code == CL_COMPILE_PROGRAM_FAILURE || code == CL_LINK_PROGRAM_FAILURE;
}

/// NVIDIA says "out of resources" for a work-group that needs too many registers.
inline bool may_mean_too_many_registers(cl_int code) {
    return code == CL_OUT_OF_RESOURCES;
}

/// Drivers allocate at a buffer's first use, and some then say only "out of resources", as they do
/// for any fault.
inline bool may_mean_no_memory(cl_int code) {
    return code == CL_OUT_OF_RESOURCES;
}

/// PoCL answers a query for a handle of any kind, with whatever lies where the answer would. These
/// two know such an answer by its nonsense.
inline bool shows_no_context(std::size_t bytes_of_devices) {
    constexpr std::size_t most_devices = 4096;
    return bytes_of_devices == 0 || bytes_of_devices > most_devices * sizeof(cl_device_id);
}
inline bool shows_no_event(cl_command_type type) {
    return type < CL_COMMAND_NDRANGE_KERNEL || type > UINT16_MAX;
}

/// Buffers can live in the host's memory at no cost.
bool shares_host_memory(const DeviceProperties& properties);

/// It competes with the library's own threads.
bool runs_on_host_cores(const DeviceProperties& properties);

/// A kernel that declares `local` variables may be called from another. The standard leaves this
/// open: PoCL then shares the variables among all work-groups, and Oclgrind fails.
bool can_call_kernels_with_locals(const DeviceProperties& properties);

/// ROCm's compiler aborts the process on a call of a kernel that it cannot inline, and does not
/// list the attributes that would prevent that, nor its own.
bool needs_kernels_inlined(const DeviceProperties& properties);

/// Mesa 22's rusticl may crash when it compiles the store of a whole struct through a pointer that
/// was cast from a pointer to bytes. One that was cast from an integer is safe.
bool crashes_on_recast_pointers(const DeviceProperties& properties);

/// Left to choose the work-groups of an OpenCL C 2.0 kernel, a driver may make the last one
/// smaller, as ROCm does. PoCL never does, and before 4.0 lacks the function that allows for it.
bool may_run_uneven_groups(const DeviceProperties& properties);

/// PoCL makes a kernel's machine code when it is launched, for each size of work-group.
bool compiles_at_launch(const DeviceProperties& properties);

/// Whether to launch the user's own kernel where ours is not needed. PoCL would compile both at
/// launch, and a remote device's launches must be counted.
bool gains_from_original_kernels(const DeviceProperties& properties);

/// PoCL before 6.0 keeps one machine-code variant of a kernel for narrow launches and one for wide
/// ones, process-wide, and aborts when it miscounts their users. So each context builds a program
/// that differs from every other's, and the two variants never run at the same time.
bool miscounts_kernel_variants(const DeviceProperties& properties);
inline constexpr std::uint64_t narrowest_wide_launch = 65535;

/// PoCL tells its optimiser that a narrow launch's global offset is below 65,535 too, whatever it
/// really is, and the offset's upper bits are then folded away.
bool assumes_small_offsets(const DeviceProperties& properties);

/// PoCL's build can fail, with no diagnostic, when another process is putting the same program in
/// their shared cache.
bool may_be_a_cache_collision(const DeviceProperties& properties, std::string_view log);

/// NVIDIA's compiler cannot read its own description of a kernel that has no parameters.
bool may_be_a_kernel_without_parameters(const DeviceProperties& properties, std::string_view log);

/// NVIDIA refuses to copy between a buffer and any layer but the first of an `image1d_array_t`.
bool cannot_copy_to_1d_arrays(const DeviceProperties& properties);

/// How many of the `rows` that are left to move the next command may take. NVIDIA refuses a
/// rectangle unless its buffer could hold a whole pitch for each row, so the last row goes by
/// itself. That costs one command, and is done on every driver.
inline std::uint64_t rows_in_one_copy(std::uint64_t rows) {
    return rows > 1 ? rows - 1 : rows;
}

/// ROCm lists the blocks that a kernel may launch among a program's kernels.
bool is_a_block(std::string_view kernel);

/// A driver for many vendors' cards, which yields to a vendor's own for the same card.
bool is_generic_platform(const DeviceProperties& properties);

/// PoCL renames the built-in functions with macros, which also rename a kernel called `dot`.
std::string name_as_written(const std::string& reported);

} // namespace clsched::device::quirks
