#pragma once

// Virtual GPUs: an OpenCL layer that hides the machine's devices and shows the ones configured
// here. Kernels really run, on PoCL, so results can be checked; their time is slept, so two cores
// can play eight GPUs. Commands are held until they are flushed, as the standard allows.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-redundant-member-init): lets designated initialisers skip members.

namespace vgpu {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

enum class Callbacks : std::uint8_t {
    prompt,
    /// By `Gpu::callback_delay`.
    late,
    /// Inside clSetEventCallback, which waits for the event.
    in_the_call,
    dropped,
};

/// Where a driver admits that it has no memory for a buffer.
enum class Shortage : std::uint8_t { at_creation, at_first_enqueue, in_the_event };

/// Whose rules a device's driver follows, where vendors' differ. `amd` and `nvidia` set it.
enum class Vendor : std::uint8_t { none, amd, nvidia };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): its members are grouped by topic.
struct Gpu {
    std::string name = "Virtual GPU";
    /// Devices that give the same name share a platform.
    std::string platform = "Virtual";
    /// It calls itself a CPU that shares the host's memory.
    bool is_cpu = false;
    bool available = true;
    std::string uuid{};
    unsigned pci_domain = 0;
    unsigned pci_bus = 0;
    Vendor vendor = Vendor::none;
    /// Zero is the vendor's own.
    unsigned vendor_id = 0;
    /// For AMD's driver: what the card is sold as, and whether it is part of the processor.
    std::string board{};
    bool is_apu = false;

    double items_per_second = unlimited;
    double link_bytes_per_second = unlimited;
    /// Added to every command.
    double latency = 0;
    /// From this long after `start_clock`, kernels take `slowdown` times as long.
    double slows_at = unlimited;
    double slowdown = 1;
    /// How many items a launch of `count` from `first` counts as. Empty for `count`.
    std::function<double(double first, double count)> cost{};

    Callbacks callbacks = Callbacks::prompt;
    double callback_delay = 0.02;
    /// A transfer of memory that is not pinned blocks its caller.
    bool ordinary_memory_blocks = true;
    /// Every so many commands have a start of zero, or an end before their start. Zero is none.
    std::size_t bad_stamps = 0;
    double enqueue_delay = 0;
    double build_delay = 0;
    std::string build_options{};

    /// What it claims, and what it can really allocate.
    std::uint64_t memory = std::uint64_t{4} << 30U;
    std::uint64_t free_memory = std::numeric_limits<std::uint64_t>::max();
    Shortage shortage = Shortage::at_creation;
    std::size_t largest_group = 1024;
    bool has_images = true;
};

/// `gpu` as ROCm would show it:
/// - it is named for its instruction set, and has no UUID and no PCI domain;
/// - it says that work-groups end at 256, and runs what a kernel's attribute asks for;
/// - left to choose, it ends an OpenCL C 2.0 range with a smaller work-group;
/// - an unknown build option is CL_INVALID_COMPILER_OPTIONS;
/// - memory is pinned for one device, and only while it is mapped;
/// - what does not fit the card goes to the host's memory, with no error;
/// - a queue's commands run on after one has failed.
Gpu amd(Gpu gpu = {});

/// `gpu` as NVIDIA's driver would show it:
/// - it says that each kernel's work-groups end at 256, and runs larger ones;
/// - one past `largest_group` is CL_OUT_OF_RESOURCES, as if for its registers;
/// - it takes options that start with -cl-nv-;
/// - its callbacks are late, and it reports a shortage at a buffer's first use;
/// - a command behind a user event that is unset stays CL_QUEUED;
/// - after a kernel has failed, so does every later call on its context.
Gpu nvidia(Gpu gpu = {});

enum class Stage : std::uint8_t { upload, kernel, download, build, context, queue, flush };

enum class Trouble : std::uint8_t {
    /// The call returns the error.
    refusal,
    /// The command's event does. A kernel leaves noise in its buffers, and a download half
    /// delivers.
    failure,
    /// The command neither ends nor fails until `wake`, and then runs.
    hang,
    /// The call does not return until `wake`.
    hang_in_call,
};

/// What becomes of the commands that follow a failed one.
enum class Followers : std::uint8_t { fail, run_anyway, stay_queued };
enum class FailureCallback : std::uint8_t { with_error, with_success, never };

struct Fault {
    /// Empty for any device.
    std::optional<std::size_t> device{};
    Stage stage = Stage::kernel;
    Trouble trouble = Trouble::failure;
    /// It lets this many matching commands pass, and then strikes `times` times.
    std::size_t after = 0;
    std::size_t times = 1;
    /// Only kernels that run this index of the first dimension.
    std::optional<std::uint64_t> item{};
    int error = -5;
    Followers followers = Followers::fail;
    FailureCallback callback = FailureCallback::with_error;
    /// Every later call on the context fails too.
    bool kills_context = false;
};

inline constexpr std::size_t always = std::numeric_limits<std::size_t>::max();

struct Statistics {
    std::size_t contexts = 0;
    std::size_t builds = 0;
    std::size_t buffers_created = 0;
    std::size_t kernels = 0;
    /// Those that the thread which called `configure` has enqueued.
    std::size_t kernels_from_caller = 0;
    std::size_t uploads = 0;
    std::size_t downloads = 0;
    std::size_t rectangles = 0;
    /// Transfers of memory that was not pinned.
    std::size_t ordinary_transfers = 0;
    std::size_t callbacks_set = 0;
    std::size_t profiling_queues = 0;
    std::size_t bad_stamps = 0;
    std::size_t faults = 0;
    std::uint64_t bytes_up = 0;
    std::uint64_t bytes_down = 0;
    std::uint64_t peak_memory = 0;
    /// Buffers that an AMD card has put in the host's memory.
    std::size_t spills = 0;
    /// Launches whose last work-group was smaller.
    std::size_t uneven_launches = 0;
    std::size_t most_kernels_at_once = 0;
    /// 3 if an upload, a kernel and a download were ever under way together.
    std::size_t most_stages_at_once = 0;
};

/// Names this layer to the ICD loader. It must come before the process's first OpenCL call.
void install();
/// Whether the loader has loaded the layer, which it otherwise skips in silence.
bool loaded();

/// Replaces the devices, and forgets all faults and statistics. An empty platform has no devices,
/// and a broken one fails when asked for them.
void configure(const std::vector<Gpu>& gpus, const std::vector<std::string>& empty_platforms = {},
               const std::vector<std::string>& broken_platforms = {});
void start_clock();

void inject(const Fault& fault);
/// Withdraws the faults that have yet to strike.
void heal();
/// Ends the hangs that are under way, and fails the commands that stayed queued.
void wake();

/// Whether this thread is running the layer's code or PoCL's, and not the application's.
bool is_in_driver();

Statistics statistics(std::size_t device);
/// OpenCL objects that have been created and not released.
std::size_t live_objects();
/// Misuses of the API since the last call, such as a wait for an event that was never flushed.
std::vector<std::string> take_violations();

} // namespace vgpu

// NOLINTEND(readability-redundant-member-init)
