#pragma once

#include "region/region_map.hpp"
#include "support/nofail.hpp"

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace clsched::plan {

/// Why some data is gone: a job that was to write it did not finish, or a device took the only copy
/// with it. Any thread may set the flags, also after the scheduler has gone; the rest is fixed once
/// the loss is recorded.
struct Loss {
    /// The loss that began the chain, if this one's job only lacked an input.
    std::shared_ptr<Loss> cause;
    /// `message` and `is_cancel` describe a loss that has no `cause`.
    std::string message;
    bool is_cancel = false;
    /// The owners of the job's arrays. A loss ends with its memory, or else a new array at that
    /// address would be born lost.
    nofail::vector<std::pair<region::Region, std::weak_ptr<const void>>> owners;
    /// The one error that reports this loss among many others.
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

/// A loss that no job's error stands for, so that only overwriting ends it.
inline LossPtr make_loss(std::string message) {
    auto loss = nofail::make_shared<Loss>();
    loss->message = std::move(message);
    return loss;
}

inline LossPtr root_of(const LossPtr& loss) {
    return loss->cause ? loss->cause : loss;
}

/// For the error of whatever reads the memory.
inline std::string describe_loss(const Loss& root) {
    return "memory that an earlier job was to write. Overwrite all of it, with a job's out or a "
           "Buffer's write, or catch that job's error to use what is left of it. That job did "
           "not finish: " +
           root.message;
}

/// Which bytes are lost, and why. Its size follows the number of distinct regions, however many
/// jobs fail on each. Not thread-safe.
class Losses {
public:
    /// `order` is the job's place in the order of submission.
    void add(const region::Region& region, const LossPtr& loss, std::uint64_t order = 0);
    /// A job has overwritten the region, which mends what those before it left.
    void overwrite(const region::Region& region, std::uint64_t order = UINT64_MAX);
    /// The root of a loss that still holds for some of the region, or null.
    [[nodiscard]] LossPtr find(const region::Region& region) const;
    /// Adds the region's losses to those of `other`.
    void copy_to(Losses& other, const region::Region& region) const;

    /// In runs.
    [[nodiscard]] std::size_t size() const { return runs_.size(); }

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

    region::RegionMap<Run> runs_;
    std::size_t compact_at_ = 0;
};

} // namespace clsched::plan
