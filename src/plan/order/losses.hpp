#pragma once

#include "plan/interval_map.hpp"
#include "support/nofail.hpp"

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace clsched::plan {

/// A job that did not finish, as the memory that it was to write remembers it. Any thread may set
/// the flags, also after the scheduler has gone; the rest is fixed once the job has ended.
struct Loss {
    /// The failure that began the chain, if this job only lacked an input.
    std::shared_ptr<Loss> cause;
    /// These two describe a failure that has no `cause`.
    std::string message;
    bool is_cancel = false;
    /// The owners of the job's arrays, by their addresses. A loss ends with its memory, or else a
    /// new array at that address would be born lost.
    nofail::vector<std::pair<std::uint64_t, std::weak_ptr<const void>>> owners;
    /// The one error that reports this failure among many others.
    std::shared_ptr<const Loss> summary;

    /// The application has been told, and has taken charge of the memory again.
    std::atomic<bool> acknowledged = false;
    /// The application has at least seen this job, or one that failed for it, end.
    std::atomic<bool> noticed = false;

    [[nodiscard]] bool is_acknowledged() const {
        return acknowledged || (summary && summary->acknowledged);
    }
};

using LossPtr = std::shared_ptr<Loss>;

inline LossPtr root_of(const LossPtr& failure) {
    return failure->cause ? failure->cause : failure;
}

/// For the error of whatever reads the memory.
inline std::string describe_loss(const Loss& root) {
    return "memory that an earlier job was to write. Overwrite all of it, with a job's out or a "
           "Buffer's write, or catch that job's error to use what is left of it. That job did "
           "not finish: " +
           root.message;
}

/// Which addresses hold what a failed job left there. Its size follows the number of distinct
/// ranges, however many jobs fail on each. Not thread-safe.
class Losses {
public:
    /// `order` is the job's place in the order of submission.
    void add(std::uint64_t begin, std::uint64_t end, const LossPtr& failure, std::uint64_t order);
    /// A job has overwritten the bytes, which mends what those before it left.
    void overwrite(std::uint64_t begin, std::uint64_t end, std::uint64_t order = UINT64_MAX);
    /// The root of a failure that still spoils some of the bytes, or null.
    [[nodiscard]] LossPtr find(std::uint64_t begin, std::uint64_t end) const;
    /// Moves the losses of these bytes to a record of their own.
    [[nodiscard]] Losses extract(std::uint64_t begin, std::uint64_t end);

    /// An upper bound on the runs that it keeps.
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    /// The jobs of one chain that were to write the bytes. The error of the first, which
    /// `wait_all` throws, ends the loss; so does that of the last, which a loop waits for.
    struct Chain {
        LossPtr first;
        LossPtr last;
        std::uint64_t order = 0;
        bool has_owner = false;
        std::weak_ptr<const void> owner;

        [[nodiscard]] bool is_over() const;
    };
    using Run = nofail::vector<Chain>;

    void copy_to(Losses& other, std::uint64_t begin, std::uint64_t end) const;
    void note_change();

    IntervalMap<Run> runs_{UINT64_MAX, {}};
    std::size_t size_ = 0;
    std::size_t compact_at_ = 0;
};

} // namespace clsched::plan
