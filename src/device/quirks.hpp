#pragma once

// Every place where the library treats one driver differently from another.

#include "device/facts.hpp"

#include <mutex>
#include <string_view>

namespace clsched::device::quirks {

/// PoCL-Remote shows another machine's device, and repeats what that machine's driver says of it.
bool is_remote(const Facts& facts);

/// PoCL-Remote sends a queue's next command only when it has heard that the last one has ended.
/// Only then does the server stamp it as queued.
bool sends_commands_singly(const Facts& facts);

/// When a server dies, PoCL-Remote fails no command and returns from no call that needs an answer.
/// It only stops calling that server's devices available. The other servers, which are its peers,
/// fall silent too, with no sign at all.
bool hangs_when_disconnected(const Facts& facts);

/// PoCL-Remote gives zeros for a kernel's `reqd_work_group_size`. It passes on the kernel's
/// attributes as text, if the server's driver has any.
bool may_hide_required_groups(const Facts& facts);

/// PoCL-Remote reports a launch as complete when the server's driver has refused it.
bool hides_refused_launches(const Facts& facts);

/// Mapping a remote device's buffer only sends its bytes over the network once more, and Oclgrind
/// has no link.
bool gains_from_pinning(const Facts& facts);

/// Whether memory that is pinned for one device is pinned for the other. ROCm keeps that record for
/// each device and Intel's driver for each context; to any other driver it is ordinary memory.
bool share_pinned_memory(const Facts& one, const Facts& other);

/// Oclgrind is not thread-safe, even across contexts. So a thread holds this while it calls that
/// driver. For any other it locks nothing.
[[nodiscard]] std::unique_lock<std::recursive_mutex> take_turn(const Facts& facts);

/// NVIDIA's compiler and Oclgrind's ignore `#line` in their messages, and call the text this.
std::string_view anonymous_source(const Facts& facts);

/// NVIDIA delivers a callback up to 20 ms late, and spins a thread while any is registered.
bool has_slow_callbacks(const Facts& facts);

/// After a kernel fails on NVIDIA, so does every later command of its context. The last kernel's
/// event then speaks for a whole batch, which matters because an event costs more than a launch.
bool fails_everything_after_a_fault(const Facts& facts);

/// NVIDIA says "out of resources" for a work-group that needs too many registers.
inline bool may_mean_too_many_registers(cl_int code) {
    return code == CL_OUT_OF_RESOURCES;
}

/// Drivers allocate at a buffer's first use, and some then say only "out of resources", as they do
/// for any fault.
inline bool may_mean_no_memory(cl_int code) {
    return code == CL_OUT_OF_RESOURCES;
}

/// Buffers can live in the host's memory at no cost.
bool shares_host_memory(const Facts& facts);

/// It competes with the library's own threads.
bool runs_on_host_cores(const Facts& facts);

/// A kernel that declares `local` variables may be called from another. The standard leaves this
/// open: PoCL then shares the variables among all work-groups, and Oclgrind fails.
bool can_call_kernels_with_locals(const Facts& facts);

/// PoCL before 6.0 keeps one machine-code variant of a kernel for narrow launches and one for wide
/// ones, process-wide, and aborts when it miscounts their users. So each context builds a program
/// that differs from every other's, and the two variants never run at the same time.
bool miscounts_kernel_variants(const Facts& facts);
inline constexpr std::uint64_t narrowest_wide_launch = 65535;

/// PoCL tells its optimiser that a narrow launch's global offset is below 65,535 too, whatever it
/// really is, and the offset's upper bits are then folded away.
bool assumes_small_offsets(const Facts& facts);

/// PoCL's build can fail, with no diagnostic, when another process is putting the same program in
/// their shared cache.
bool may_be_a_cache_collision(const Facts& facts, std::string_view log);

/// NVIDIA's compiler cannot read its own description of a kernel that has no parameters.
bool may_be_a_kernel_without_parameters(const Facts& facts, std::string_view log);

/// A driver for many vendors' cards, which yields to a vendor's own for the same card.
bool is_generic_platform(const Facts& facts);

/// PoCL renames the built-in functions with macros, which also rename a kernel called `dot`.
std::string name_as_written(const std::string& reported);
std::string renamed(const std::string& written);

} // namespace clsched::device::quirks
