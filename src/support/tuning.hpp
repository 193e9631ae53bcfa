#pragma once

// The numbers that trade one cost against another, each with its reason. No result depends on
// them. Times are in seconds, and `a_over_b` is a ratio.

#include "support/bytes.hpp"

#include <cstddef>
#include <cstdint>

namespace clsched::tuning {

// The size of chunks.

/// Below this, a launch's fixed cost starts to show.
inline constexpr double shortest_chunk = 0.5e-3;
/// No chunk is meant to last longer, so that a change of speed or a cancel is noticed soon.
inline constexpr double longest_chunk = 10e-3;
/// A distant device's chunks may last this many of its shortest instead, to hide its latency, and
/// more if it idles after each.
inline constexpr double floors_in_a_chunk = 3;
inline constexpr double floors_in_a_pausing_chunk = 12;
/// A chunk takes at most this part of the remaining time, so that devices finish together.
inline constexpr double chunks_to_the_end = 6;
/// A device searches its `shared` arrays after each chunk, in a few hundredths of the time that
/// their upload took. So a chunk may last this many uploads, and fewer chunks lead to the end.
inline constexpr double uploads_in_a_searched_chunk = 2;
inline constexpr double searched_chunks_to_the_end = 3;
/// An unmeasured device starts with this part of its share, and at most this many items, since it
/// may be a thousand times slower than the others.
inline constexpr double probes_per_device = 16384;
inline constexpr double largest_probe = 1 << 20;
/// A measured device starts small if the job's scalars are new, as they may change an item's cost.
inline constexpr double share_over_first_chunk = 64;
/// Not once this many changes in a row have made no difference, as for a time or a seed.
inline constexpr unsigned changes_that_clear_scalars = 3;
/// Chunks and batches grow by this factor at most, which bounds the harm of a wrong estimate.
inline constexpr double chunk_growth = 4;
/// A pipeline takes two transfers to fill and drain.
inline constexpr double largest_transfer = 24 << 20;
/// With this, all that is in staging stays in a server's last cache between the copy and the link.
inline constexpr double largest_staged_transfer = 8 << 20;
/// Larger chunks gain nothing, and take memory from other processes.
inline constexpr double largest_chunk = 256 << 20;
/// Chunks in memory together: one for each stage, and one being copied.
inline constexpr double resident_chunks = 4;

// Batches and queues.

/// With this many jobs in a batch, its fixed cost no longer shows.
inline constexpr std::size_t longest_batch = 64;
/// Fusing launches takes one more build, which a program with fewer small tasks is spared.
inline constexpr std::size_t tasks_worth_fusing = 512;
/// Several batches of small jobs must fit in memory together.
inline constexpr std::uint64_t budget_over_shared_batch = 8;
/// A batch ends with its last task, so only brief ones are merged, and not for long.
inline constexpr double longest_merged_task = 0.5e-3;
inline constexpr double longest_merged_batch = 2e-3;
/// A batch costs the host as much as two of its jobs.
inline constexpr std::size_t batch_worth_gathering = 24;
/// This much queued work covers the host's delays, and more would only delay whatever comes next.
inline constexpr double queued_time = 5e-3;
/// Short batches spend their time in host copies and wake-ups, which need cover too.
inline constexpr std::size_t spare_short_batches = 3;
/// Placed batches on a device: enough to overlap, and for short steps enough to fill `queued_time`.
inline constexpr std::size_t shallowest_queue = 3;
inline constexpr std::size_t deepest_queue = 16;
/// Results that wait for a slow reduction must not pile up without bound.
inline constexpr std::size_t held_chunks_per_device = 8;
/// When a device has declined this many lanes, it is very likely to decline the rest.
inline constexpr std::size_t lanes_considered = 16;
/// A job that could not run for a while keeps little credit for it.
inline constexpr double most_credit = 0.05;

// Measuring.

/// What is assumed before any measurement: a task's time, a GPU against a CPU, and 5 GB/s.
inline constexpr double guessed_time = 1e-3;
inline constexpr double guessed_gpu_advantage = 10;
inline constexpr double guessed_link_bytes = 1e6;
inline constexpr double guessed_link_time = 0.2e-3;
/// About seven samples of memory: enough to average a poll's jitter, few enough to follow a change.
inline constexpr double speed_decay = 0.85;
inline constexpr double link_decay = 0.8;
/// A shorter transfer shows a link's latency, and not its speed.
inline constexpr std::uint64_t least_telling_transfer = 256 * kib;
/// On a slow link a far shorter one shows it too, by taking this long.
inline constexpr std::uint64_t least_slow_transfer = 16 * kib;
inline constexpr double slow_transfer = 0.3e-3;
/// A sample that is off by this factor is a spike or a change, and not noise.
inline constexpr double surprise = 3;
/// What a device did before a pause of this many batches should not outvote what it does now.
inline constexpr double batches_until_stale = 50;
/// After such a pause, much of so short a batch goes in waking the device and filling caches.
inline constexpr double longest_cold_batch = 2e-3;
/// A device that has been passed over for this many of its own pieces' time gets one piece, to show
/// whether it has changed. A split job's piece is so small that it needs a longer pause, and so
/// does a CPU device, whose threads each trial wakes.
inline constexpr double neglect = 100;
inline constexpr double long_neglect = 0.25;
/// With this many whole tasks waiting, one may be risked on a host thread.
inline constexpr std::size_t backlog_for_twins = 64;
/// The threads that feed a link need the host's cores on time. To be worth their delays, a device
/// on those cores must add this part of the others' rate, or less in proportion as the links move
/// fewer bytes a second than `busy_link`.
inline constexpr double worthwhile_share = 0.1;
inline constexpr double busy_link = 2e9;
/// Beside a busy link that is fed through staging, it must be this much faster than all the others.
inline constexpr double host_advantage_over_staging = 1.5;
/// With tasks this brief, the limit is the threads that feed the devices.
inline constexpr double task_bound_by_feeding = 20e-6;

// Speculative copies.

/// A copy must be expected to win by this factor and this time, since the loser's work is wasted
/// and may delay what comes next.
inline constexpr double speculation_margin = 1.5;
inline constexpr double least_speculative_gain = 0.3e-3;
/// Only the batches that would end last decide when the work ends.
inline constexpr std::size_t laggards_considered = 4;
/// Each review wakes a thread. A late one costs little while work is waiting, or jobs are small.
inline constexpr double least_review = 0.5e-3;
inline constexpr double unhurried_review = 5e-3;

// Placement.

/// Enough to outlast the host's delays, and few enough that a change of speed is soon followed.
inline constexpr std::size_t most_placed_batches = 6;
/// With tasks shorter than this the host is the limit, so a second device would only add transfers,
/// and they are cheapest to place while they are fresh.
inline constexpr double brief_task = 100e-6;
/// Beside a GPU, a CPU's task counts as this long at least. A GPU's first samples are of single
/// tasks, which are nearly all latency that a queue of them hides.
inline constexpr double brief_task_on_a_cpu = 2 * brief_task;
inline constexpr std::size_t most_placed_brief_batches = 256;
/// The search for a job that can be placed goes this far past those that must wait.
inline constexpr std::size_t most_skipped_jobs = 16;
/// A split job runs on demand this often, to measure devices, before it is placed regardless.
inline constexpr unsigned most_trial_runs = 3;
/// A long share is cut so that other jobs can come between, but each cut costs a launch.
inline constexpr double most_cuts_for_time = 32;
/// Edges get their own batch only while most of a share is left to hide their transfer behind.
inline constexpr std::uint64_t share_over_edge = 4;
/// The time for a transfer to be started, and its end noticed.
inline constexpr double command_latency = 100e-6;
/// Times that differ by less than this part may differ by chance.
inline constexpr double clear_margin = 0.3;
/// Before a slow GPU is measured again, the others work this many times the cost of that. A verdict
/// that rests on one batch may be a hiccup of the host, and is checked early.
inline constexpr double work_between_trials = 100;
inline constexpr double work_before_first_trial = 5;

// Partitions.

/// About what the host takes to pass a halo from one device to another.
inline constexpr double least_saving = 0.3e-3;
/// A device that adds less is not worth its exchanges. One on the host's cores also delays the
/// threads that feed the others, at every step.
inline constexpr double least_contribution = 0.03;
inline constexpr double least_contribution_from_host = 0.2;
/// Beyond what noise explains, so that data is not shared out anew for nothing.
inline constexpr double misjudgement = 2;
/// A shift moves data, so it needs this much evidence and this much gain.
inline constexpr double batches_for_review = 8;
inline constexpr double time_for_review = 20e-3;
inline constexpr double gain_for_shift = 1.03;
/// Records from before a shift say little about the new shares.
inline constexpr double decay_after_shift = 0.1;
inline constexpr double decay_after_review = 0.6;

// Device memory.

/// A Buffer is allocated whole, which spares later moves, while half of the budget stays free.
inline constexpr std::uint64_t budget_over_whole_buffers = 2;
/// A share's allocation reaches past it, so that its boundaries can shift in place.
inline constexpr std::uint64_t share_over_spare = 4;
/// A driver needs some memory itself.
inline constexpr std::uint64_t budget_over_drivers_share = 32;
/// For rounding each array to its alignment.
inline constexpr std::uint64_t slack_per_piece = 1024;
/// Memory that ran out may have been another process's, so a budget grows back after this.
inline constexpr double first_budget_pause = 0.25;
/// Each halves the device's budget, so by then the job's pieces are as small as they get.
inline constexpr unsigned refused_allocations_to_move_on = 8;

/// Free device buffers are kept up to this size, or three times what is in use, for later batches.
inline constexpr std::uint64_t spare_device_bytes = 512 * mib;
/// A shortage may pass, so a job's smallest piece is tried this often before it moves on.
inline constexpr unsigned shortages_to_refuse = 3;
/// With this much allocated, or this part of the limit, an ambiguous error is likely a shortage.
inline constexpr std::uint64_t bytes_for_a_likely_shortage = 64 * mib;
inline constexpr std::uint64_t limit_over_likely_shortage = 8;

// Transfers.

/// Staged data moves in blocks of this size, so that host copies overlap the link however large an
/// array is, and staging does not grow with it.
inline constexpr std::uint64_t largest_block = 4 * mib;
/// When the host has no memory for staging, all the blocks that may be out at once fit the reserve.
inline constexpr std::uint64_t lean_block = 32 * kib;
/// This much staging in each direction keeps every copy thread and the link busy.
inline constexpr std::uint64_t flowing_bytes = 64 * mib;
/// More transfers of Buffers at once would only pin more staging.
inline constexpr std::size_t most_active_commands = 24;
/// Results are held in staging until all have arrived, so that a failure spoils nothing. Past these
/// sizes they flow instead; the second applies where that would cost a retry.
inline constexpr std::uint64_t held_results = 40 * mib;
inline constexpr std::uint64_t held_results_in_place = 256 * mib;
/// Handing a shorter copy to other threads costs more than making it.
inline constexpr std::uint64_t quick_copy = 128 * kib;
/// Nor is a thread woken to add up this much.
inline constexpr std::uint64_t quick_reduction = 512 * kib;
/// A copy thread takes this much at a time, which also bounds how long a closing gate waits.
inline constexpr std::uint64_t copy_part = 512 * kib;

/// Threads that fill fresh memory each take this much at a time, so that no two wait for one page.
inline constexpr std::uint64_t huge_page = 2 * mib;

/// Rows that are shorter move together in one rectangle copy. Drivers limit such a copy's pitch.
inline constexpr std::uint64_t row_worth_a_command = 256 * kib;
inline constexpr std::uint64_t largest_pitch = 1024 * mib;

// Slices.

/// Ragged data is cut into about this many units, unless they would then be larger than this.
inline constexpr std::uint64_t ragged_units = 2048;
inline constexpr std::uint64_t fewest_ragged_units = 128;
inline constexpr std::uint64_t largest_ragged_unit = 256 * kib;
/// A range that passes an image's height by more is not one that was rounded up to work-groups.
inline constexpr std::uint64_t most_rounding_of_a_range = 64;
/// A job with a shared array is tried unsplit if splitting it has gained less than this.
inline constexpr double gain_worth_merging = 1.3;
/// Once it runs unsplit, it is split again after this many times as long as that took.
inline constexpr double work_between_merges = 30;
/// An adopted Buffer's trip to another device and back takes about this long at the least. A job of
/// fewer items than these is taken to be shorter, until it has been timed.
inline constexpr double job_worth_leaving_home = 1e-3;
inline constexpr std::uint64_t items_worth_leaving_home = 1U << 16U;
/// With this many bytes for each work-item, finding the changes is quicker than downloading all.
inline constexpr std::uint64_t bytes_of_a_sparse_scatter = 256;

// Polling.

/// A sleep and its wake-up would take longer than the rest of so short a batch.
inline constexpr double batch_worth_spinning = 250e-6;
inline constexpr double longest_polling_spin = 50e-6;
/// The least sleep. With callbacks, a poll only catches those that are late or lost.
inline constexpr double least_poll_delay = 15e-6;
inline constexpr double least_poll_delay_with_callbacks = 500e-6;
/// A driver call that takes this long has run its command, and the next may take as long.
inline constexpr double blocking_call = 2e-3;

// The short path.

/// Beside longer work, two hand-overs between threads cost under 3%.
inline constexpr double longest_short_path = 2e-3;
/// With more jobs under way, the device's thread launches some while the caller submits others.
inline constexpr std::size_t most_jobs_on_short_path = 8;
/// If the caller does not wait after all, its job's end is noticed this late at worst.
inline constexpr double watch_interval = 250e-6;
/// After a driver has held the application's thread for this long twice, it does not get one again
/// for many times that.
inline constexpr double call_that_holds_a_caller = 20e-3;
inline constexpr double pause_over_held_call = 20;
/// A waiter stays awake for the next batch of small jobs for about as long as one takes to launch.
inline constexpr double patience_for_deliveries = 500e-6;
/// Each thread that helps with a lone batch's copy takes a few microseconds to wake.
inline constexpr std::size_t most_helpers = 7;

// Bursts of submissions.

/// A thread takes over their planning after this many in a row, each within this of the last.
inline constexpr unsigned submissions_in_a_burst = 6;
inline constexpr double gap_in_a_burst = 25e-6;
/// That thread sleeps again after a pause in which waking it would cost little.
inline constexpr double pause_after_a_burst = 100e-6;
/// It plans this many at a time, since a device's worker may be waiting for the lock.
inline constexpr std::size_t submissions_planned_together = 8;
/// With more waiting, their records would have left the caches before they are planned.
inline constexpr std::size_t most_unplanned_submissions = 256;

// The task graph.

/// With fewer segments, a reader's own edges are cheaper than a group's.
inline constexpr std::size_t segments_of_a_wide_read = 16;
/// Every write looks at all wide reads.
inline constexpr std::size_t most_wide_reads = 64;
/// Edges that each job's arrival and end add to the walks that pass priorities on.
inline constexpr std::int64_t priority_credit_per_job = 16;
/// Unrelated failures that the same bytes remember. Past this, the latest job's replaces the one
/// before it, so the bytes stay lost until the application has been told of this many.
inline constexpr std::size_t most_losses_per_byte = 8;

// Remembering.

/// An application that generates kernels must not fill its devices with old ones.
inline constexpr std::size_t idle_sequences_kept = 256;
/// Sequences that meet in one slot of the plan cache only cost each other a second transaction.
inline constexpr std::size_t plan_cache_slots = 256;
/// A loop seldom calls the same kernels in more ways than this.
inline constexpr std::size_t shapes_remembered = 4;
/// A call's shape compares each pair of its arrays.
inline constexpr std::size_t most_arrays_remembered = 24;

/// Freed records of each size that are kept: enough for the few batches of small jobs that are
/// under way at once.
inline constexpr std::size_t blocks_in_a_magazine = 63;
inline constexpr std::size_t magazines_in_a_depot = 16;

// Failures.

/// One fault in a kernel may be the device's. A second one on the same chunk is the kernel's.
inline constexpr unsigned faults_that_convict = 2;
/// No pause before another try, of a device or of a larger budget, grows past this.
inline constexpr double longest_pause = 60;

/// The pause before a lost device's first trial. It doubles with each failure.
inline constexpr double first_pause = 0.1;
/// After this many batches, a device's next failure counts as its first.
inline constexpr std::size_t batches_that_redeem = 16;
/// A compiler may be silent for far longer than any kernel.
inline constexpr double least_build_timeout = 10;
/// A lost connection is noticed within this, and an idle scheduler is never woken for it.
inline constexpr double connection_check_interval = 0.1;
/// A lost device's commands get this long to end, before its memory is written off.
inline constexpr double patience_with_abandoned_work = 60;
/// After a failure, a command that has not started within this time is taken never to.
inline constexpr double grace_after_a_fault = 0.5;
/// A Buffer's transfer that fails for want of host memory is tried again for this long, since the
/// alternative is to lose its data.
inline constexpr double patience_with_shortages = 2;
/// A service that never calls `wait_all` must not grow with its failures.
inline constexpr std::size_t most_failures_kept = 1000;

// Threads.

/// More copying threads than this only fight over the memory bus.
inline constexpr unsigned most_copiers = 16;
/// Ending a batch of this many jobs costs a device's thread more than waking another to do it.
inline constexpr std::size_t batch_worth_a_thread = 32;
/// An alarm that is due this soon is cheaper to let ring than to cancel.
inline constexpr double harmless_alarm = 20e-3;
/// A sleep may end this late, so a waiter spins through shorter ones.
inline constexpr double longest_spin = 150e-6;
inline constexpr unsigned cores_for_spinning = 4;
/// This many open streams keep each of their two sides on one thread, which thread-bound state such
/// as a database connection needs. Further ones share threads, and start with this many.
inline constexpr std::size_t streams_with_own_threads = 16;
inline constexpr unsigned least_stream_threads = 8;
/// Functions that wait for a shared thread are looked at this often. More threads start if those
/// that run are long, or seem to block since they leave this part of the cores idle.
inline constexpr double stall_check_interval = 5e-3;
inline constexpr double long_function = 2e-3;
inline constexpr double blocking_function = 100e-6;
inline constexpr double idle_part_of_cores = 0.5;
/// A thread that was started for a stall ends when it has had nothing to do for this long.
inline constexpr double spare_thread_lifetime = 1;

// A scheduler's end.

/// The application's events are polled so often that a job starts only a few percent late.
inline constexpr double waits_between_event_polls = 48;
inline constexpr double shortest_event_poll = 10e-6;
inline constexpr double longest_event_poll = 5e-3;
/// A turn through the host costs about 0.1 ms, which matters little beside a longer job than this.
inline constexpr double longest_chained_job = 1e-3;
/// `Job::event` holds its caller this long at most, for the event of a brief job's kernel.
inline constexpr double patience_for_a_launch = 1e-3;

/// The analyser gets this many seconds for a program, whose first job waits for it.
inline constexpr int time_for_analysis = 10;
/// A program is analysed under each outcome of this many conditions that depend on the driver.
inline constexpr std::size_t open_conditions = 4;
inline constexpr std::size_t analyses_remembered = 256;
inline constexpr std::size_t analyses_on_disk = 4096;
/// Of each kernel. A multigrid or an FFT calls one with a dozen sizes in turn.
inline constexpr std::size_t step_plans_remembered = 32;
/// A kernel is restless once it has needed so many plans, and some milliseconds to make them. Its
/// launches of a few work-items, which could not fill one GPU, then take less time than a plan.
inline constexpr std::int64_t restless_plans = 8;
inline constexpr std::int64_t restless_expressions = 50'000;
inline constexpr std::uint64_t items_beneath_planning = 8192;
/// What a link moves while one expression is evaluated.
inline constexpr std::int64_t bytes_for_an_expression = 256;
/// Some tens of milliseconds, for one step.
inline constexpr std::int64_t expressions_evaluated = 400'000;
/// Enough for an index that is clamped in three dimensions.
inline constexpr unsigned paths_of_an_access = 96;
/// Regions are compared by what they move for one of this many chunks.
inline constexpr int typical_chunks = 8;
/// The planner tracks each plane, so many of them only pay if they are wide.
inline constexpr int few_planes = 16;
inline constexpr int most_planes = 16384;
inline constexpr int narrowest_plane = 1024;
/// Each chunk fills and downloads all of a reduction, and a Buffer's passes through the host. So an
/// array becomes one only if it is small, or small beside the job.
inline constexpr std::uint64_t small_reduction = 256 * kib;
inline constexpr std::uint64_t items_for_each_byte_reduced = 8;
inline constexpr std::uint64_t items_for_reducing_a_buffer = 1U << 20U;

/// The destructor waits this long for work that nobody wants, such as a speculative copy that lost,
/// unless a hang_timeout is shorter. Leaving it running is safe, but less so while a process exits.
inline constexpr double patience_at_exit = 10;
inline constexpr double time_to_release = 2;
/// A device that was given up has had its time already.
inline constexpr double patience_with_former_workers = 0.75;
inline constexpr double time_for_a_thread_to_end = 0.25;
/// Without this limit, `exit` would hang on a job of any length.
inline constexpr double patience_with_launches = 3;

} // namespace clsched::tuning
