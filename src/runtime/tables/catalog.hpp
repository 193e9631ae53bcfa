#pragma once

#include "device/build/prelude.hpp"
#include "plan/state.hpp"
#include "runtime/handles/job_state.hpp"
#include "runtime/plan_cache.hpp"
#include "support/nofail.hpp"
#include "work/binding.hpp"
#include "work/source.hpp"

#include <clsched/error.hpp>

#include <memory>
#include <optional>

namespace clsched::runtime {

struct SequenceRecord;

struct ProgramRecord {
    struct OnDevice {
        bool requested = false;
        std::optional<work::Signatures> kernels;
        std::optional<std::string> log;
        /// The host was short of memory or threads, so the next job tries again.
        bool may_pass = false;
        /// `BuildCache`'s count of entries when it asked for the build.
        std::uint64_t requested_at = 0;
        std::string warnings{}; // NOLINT(readability-redundant-member-init)
    };

    work::ProgramId id{};
    std::shared_ptr<const work::Source> source;
    device::Variant variant;
    plan::PerDevice<OnDevice> devices;
    nofail::map<plan::SequenceId, SequenceRecord*> sequences;
};

/// A sequence of kernels, which all jobs that run it share.
struct SequenceRecord {
    using Key = nofail::small_vector<std::pair<ProgramRecord*, nofail::string>, 1>;

    plan::SequenceId id{};
    const Key* key = nullptr;
    /// As the first device to have built them all describes them. Null until then.
    std::shared_ptr<const Kernels> kernels;
    /// The same steps as the host calls them. Null until a job has needed that.
    std::shared_ptr<const Kernels> functions;
    /// Jobs that wait for `kernels`. Some may have ended since.
    nofail::vector<plan::JobId> waiting;
    std::shared_ptr<BuildNotes> notes;
    /// Builds have been requested on these devices, and none has been lost since.
    const plan::DeviceSet* requested_for = nullptr;
    std::size_t jobs = 0;
    /// `BuildCache`'s count of entries when the latest of them came.
    std::uint64_t entered_at = 0;
    std::optional<nofail::list<SequenceRecord*>::iterator> idle_place;
};

struct Verdict {
    plan::Build build = plan::Build::pending;
    /// For a failed one.
    errc code = errc::build_failed;
    std::string reason;
};

Verdict verdict_on(const SequenceRecord& sequence, plan::DeviceId device);

/// Sets `SequenceRecord::functions` on first use.
const std::shared_ptr<const Kernels>& functions_of(SequenceRecord& sequence);

/// The programs and sequences that a scheduler has met. Equal sources share one record, so that
/// making a `Program` again costs no build. Not thread-safe.
class Catalog {
public:
    struct Dropped {
        nofail::vector<plan::SequenceId> sequences;
        nofail::vector<std::pair<work::ProgramId, std::shared_ptr<const work::Source>>> programs;
    };

    explicit Catalog(std::size_t devices) : devices_(devices) {}

    /// Counts a job of the task's sequence, until `leave`. `is_new` is set if the sequence was
    /// unknown.
    SequenceRecord& enter(work::Steps steps, const Range& range, bool& is_new);
    void enter(SequenceRecord& sequence);
    /// Drops the sequences, and then the programs, that have gone unused the longest.
    Dropped leave(SequenceRecord& sequence);

    [[nodiscard]] ProgramRecord* find(work::ProgramId program);
    [[nodiscard]] nofail::map<SequenceRecord::Key, SequenceRecord>& sequences() {
        return sequences_;
    }
    /// The device's builds died with its context.
    void forget(plan::DeviceId device);

private:
    ProgramRecord& record_for(const std::shared_ptr<const work::Source>& source,
                              const device::Variant& variant);

    std::size_t devices_;
    std::uint64_t count_ = 0;
    nofail::unordered_map<work::ProgramId, ProgramRecord> programs_;
    nofail::multimap<std::size_t, ProgramRecord*> by_hash_;
    nofail::map<SequenceRecord::Key, SequenceRecord> sequences_;
    nofail::list<SequenceRecord*> idle_;
    /// Most jobs run what the one before did, and then need no search.
    SequenceRecord* latest_ = nullptr;
};

} // namespace clsched::runtime
