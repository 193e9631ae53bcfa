#pragma once

#include "device/build/prelude.hpp"
#include "plan/state.hpp"
#include "runtime/job_state.hpp"
#include "support/nofail.hpp"
#include "work/binding.hpp"
#include "work/source.hpp"

#include <clsched/error.hpp>

#include <memory>
#include <optional>

namespace clsched::runtime {

struct Kind;

struct ProgramRecord {
    struct OnDevice {
        bool requested = false;
        std::optional<work::Signatures> kernels;
        std::optional<std::string> log;
        /// The host was short of memory or threads, so the next job tries again.
        bool may_pass = false;
    };

    work::ProgramId id{};
    std::shared_ptr<const work::Source> source;
    device::Variant variant;
    plan::PerDevice<OnDevice> devices;
    nofail::vector<Kind*> kinds;
};

/// A sequence of kernels, which all jobs that run it share.
struct Kind {
    using Key = nofail::small_vector<std::pair<ProgramRecord*, nofail::string>, 1>;

    plan::SequenceId id{};
    const Key* kernels = nullptr;
    /// From the first device to have built them all. Empty until then.
    nofail::vector<work::Target> targets;
    /// Jobs that wait for the targets. Some may have ended since.
    nofail::vector<plan::JobId> unbound;
    std::shared_ptr<BuildNotes> notes;
    /// Builds have been requested on these devices, and none has been lost since.
    const plan::DeviceSet* requested_for = nullptr;
    std::size_t jobs = 0;
    std::optional<nofail::list<Kind*>::iterator> idle_place;
};

struct Verdict {
    plan::Build build = plan::Build::pending;
    /// For a failed one.
    errc code = errc::build_failed;
    std::string reason;
};

Verdict verdict_on(const Kind& kind, plan::DeviceId device);

/// The programs and kinds that a scheduler has met. Equal sources share one record, so that making
/// a `Program` again costs no build. Not thread-safe.
class Catalog {
public:
    struct Dropped {
        nofail::vector<plan::SequenceId> kinds;
        nofail::vector<std::pair<work::ProgramId, std::shared_ptr<const work::Source>>> programs;
    };

    explicit Catalog(std::size_t devices) : devices_(devices) {}

    /// Counts a job of the task's kind, until `leave`. `is_new` is set if the kind was unknown.
    Kind& enter(work::Steps steps, const Range& range, bool& is_new);
    void enter(Kind& kind);
    /// Drops the kinds, and then the programs, that have gone unused the longest.
    Dropped leave(Kind& kind);

    [[nodiscard]] ProgramRecord* find(work::ProgramId program);
    [[nodiscard]] nofail::map<Kind::Key, Kind>& kinds() { return kinds_; }
    /// Its builds died with its context.
    void forget(plan::DeviceId device);

private:
    ProgramRecord& record_for(const std::shared_ptr<const work::Source>& source,
                              const device::Variant& variant);

    std::size_t devices_;
    std::uint64_t count_ = 0;
    nofail::unordered_multimap<std::size_t, ProgramRecord> programs_;
    nofail::map<Kind::Key, Kind> kinds_;
    nofail::list<Kind*> idle_;
};

} // namespace clsched::runtime
