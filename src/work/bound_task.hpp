#pragma once

// A job's task after it has been checked against its kernels: all that a device needs to run any
// part of it, and nothing that belongs to the application but addresses.

#include "plan/specs.hpp"
#include "region/access_map.hpp"
#include "support/bytes.hpp"
#include "support/gate.hpp"
#include "support/nofail.hpp"
#include "work/image.hpp"
#include "work/phases.hpp"
#include "work/signature.hpp"

#include <clsched/task.hpp>

#include <boost/container/small_vector.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

namespace clsched::work {

enum class ProgramId : std::uint64_t {};
/// A job has an `ActiveTask` for each of its phases.
enum class TaskId : std::uint64_t {};

/// Arrays up to this size travel packed together, since a transfer costs more than copying them.
inline constexpr std::uint64_t small_array = 64 * kib;

using region::Interval;

/// One device array, however many arguments name it.
struct Array {
    region::AccessMap access;
    /// The array in its object's home. Null for scratch.
    std::byte* host = nullptr;
    detail::Element element;
    /// The size of the kernel's own elements if they have padding, which it need not write.
    std::uint32_t padded_size = 0;
    /// Each chunk starts from `identity`, and its result is combined rather than copied.
    bool reduction = false;
    /// Each device has one copy for the job, and each chunk's result is what it has changed there.
    /// Those changes are merged in pieces of this many bytes. Zero unless it is `shared`.
    std::uint8_t shared_piece = 0;
    /// The bytes that one count stands for, and the counter's array. Zero unless it is appended to.
    std::uint64_t appended_bytes = 0;
    std::size_t counter = 0;
    /// The array was only ever passed as `whole`.
    bool whole = true;
    /// A `constant` pointer sees its buffer's whole size, so it cannot share one.
    bool constant = false;
    /// The device computes on `host` itself.
    bool borrowed = false;
    /// It is adopted, and the job's only device is its home, where it takes no more room.
    bool is_at_home = false;
    /// A library gets the array's buffer, in which the slice must come first.
    bool exposed = false;
    /// The array is not aligned in its Buffer as its kernels may assume.
    bool misaligned = false;
    /// One element.
    std::string identity;
    /// The reducer belongs to the job, and so lasts until the job ends.
    detail::Reducer* reducer = nullptr;
    /// The device layer's block of pinned memory that `host` lies in. Only a batch keeps it alive,
    /// so that a `Pin` can be released before queued jobs have run. `pinned_users` counts this job
    /// meanwhile.
    std::weak_ptr<const void> pinned;
    std::shared_ptr<const void> pinned_users;
    ArgumentIndex first_use;

    [[nodiscard]] std::uint64_t bytes() const { return access.array.size(); }
    [[nodiscard]] Interval slice(Interval indices) const { return access.slice(indices); }
    [[nodiscard]] bool has_input() const { return access.has_input() && !is_appended(); }
    [[nodiscard]] bool is_shared() const { return shared_piece != 0; }
    [[nodiscard]] bool is_appended() const { return appended_bytes != 0; }
    /// Only the device knows how large a chunk's result is.
    [[nodiscard]] bool is_counted() const { return is_shared() || is_appended(); }
    /// A chunk's result is one of its `Partials`.
    [[nodiscard]] bool is_merged() const { return reduction || is_counted(); }
    [[nodiscard]] bool has_output() const { return access.has_output(); }
    /// Whether the array stays on the devices between jobs. If not, it travels with each batch.
    [[nodiscard]] bool is_resident() const { return access.array.data != region::user_memory; }
    /// Whether every chunk has the same bytes, so that one upload serves a device for the whole
    /// job.
    [[nodiscard]] bool replicated() const {
        return !access.is_sliced() && has_input() && !has_output() && !is_resident();
    }
    /// Whether its download overwrites what a second attempt would need.
    [[nodiscard]] bool in_place() const { return has_input() && has_output() && !is_merged(); }
    /// Writes these bytes of the array that a reduction's chunk starts from.
    void fill_with_identity(Interval part, std::byte* to) const;
};

/// What a chunk gives each merged array, in the order of the task's arrays.
using Partials = std::vector<std::vector<std::byte>>;

struct Binding {
    enum class Kind : std::uint8_t { value, array, local, image, sampler };

    Kind kind = Kind::value;
    /// Into the `BoundTask`'s `values`, `arrays`, `images` or `samplers`.
    std::size_t index = 0;
    std::size_t size = 0;
    /// The size of an array's elements, as this argument sees them.
    std::size_t element = 1;
};

/// One step's image argument.
struct ImageUse {
    Image image;
    std::size_t array = 0;
    /// The array's slice is copied into the image before the step, and out of it afterwards.
    bool loads = false;
    bool stores = false;
};

/// The work-items of a job or a step.
struct Grid {
    unsigned dimensions = 1;
    /// The dimension that chunks divide. Indices are along it.
    unsigned split_axis = 0;
    /// As launched, padding included.
    Sizes size{1, 1, 1};
    /// As the user gave it.
    Sizes unpadded{1, 1, 1};
    Sizes offset{};

    /// From 0; none if any dimension is empty.
    [[nodiscard]] Interval all() const;
    friend bool operator==(const Grid&, const Grid&) = default;
};

struct Step {
    ProgramId program{};
    SignaturePtr signature;
    boost::container::small_vector<Binding, 4> bindings;
    /// Zeros leave the choice to the driver.
    Sizes group{};
    bool is_library = false;
    /// Some of its arrays are as the analysis of its kernel has found them.
    bool is_inferred = false;
    /// A library step's is shared, since a device may run it after the job has ended. Host code is
    /// only pointed to, so that its destructor never runs on a device's worker.
    std::shared_ptr<const detail::Code> code;
    /// Null for the task's own.
    std::shared_ptr<const Grid> grid;
};

struct BoundTask : Grid {
    /// The indices to run, and the multiples at which they may be cut.
    Interval indices;
    std::uint64_t grain = 1;
    /// For ragged rows: the first index of each unit, and then the end. Units then hold about as
    /// many elements each, and not as many indices.
    std::shared_ptr<const std::vector<std::uint64_t>> cuts;

    boost::container::small_vector<Step, 1> steps;
    boost::container::small_vector<Array, 2> arrays;
    std::string values;
    std::vector<ImageUse> images;
    std::vector<Sampler> samplers;
    /// The job's, if it is traced.
    std::string label;
    /// Its one step is a `host_access_step`.
    bool is_host_access = false;

    [[nodiscard]] const Grid& grid_of(const Step& step) const {
        return step.grid ? *step.grid : *this;
    }
    /// What a step runs, in an attempt at `part` of the work.
    [[nodiscard]] static Interval indices_for(const Step& step, Interval part) {
        return step.grid ? step.grid->all() : part;
    }
    [[nodiscard]] Chunk chunk_for(const Step& step, Interval part) const;
    [[nodiscard]] bool calls_a_library() const;
    /// It only copies a few bytes of a Buffer on the host, which any thread may do.
    [[nodiscard]] bool is_quick_copy() const;
    [[nodiscard]] bool uses_buffers() const;
    [[nodiscard]] bool has_counted_results() const;
    [[nodiscard]] std::uint64_t units() const;
    [[nodiscard]] Interval indices_of(const plan::Piece& piece) const;
    /// How many of the user's work-items `part` holds.
    [[nodiscard]] std::uint64_t items_in(Interval part) const;
    [[nodiscard]] plan::Shape shape() const;
    /// Such as "kernel 'saxpy', argument 2 (global const float* x)".
    [[nodiscard]] std::string describe(ArgumentIndex where) const;
};

/// A bound task that is under way. Its gate closes when the job ends and the memory is the user's
/// again.
struct ActiveTask final : plan::DataMap {
    // A task is dear to move, so it is not taken by value.
    explicit ActiveTask(const BoundTask& bound) : task(bound) {} // NOLINT(modernize-pass-by-value)
    explicit ActiveTask(BoundTask&& bound) : task(std::move(bound)) {}

    void add_footprints(std::uint64_t first_unit, std::uint64_t end_unit,
                        region::Footprints& footprints) const override;

    /// These two are fixed once the job table has taken it.
    TaskId id{};
    BoundTask task;
    support::Gate gate;
    /// A `shared` array may be uploaded to one device while another's changes are merged into it.
    std::shared_mutex merge_mutex;
    /// How often a driver has had no memory for its smallest piece.
    std::atomic<unsigned> shortages = 0;
};

} // namespace clsched::work
