#include "plan/order/losses.hpp"

#include <algorithm>

namespace clsched::plan {
namespace {

/// Unrelated failures that the same bytes remember. Past this, the newest replaces the one before
/// it, so the bytes stay lost until the application has been told of this many.
constexpr std::size_t most_chains = 8;
constexpr std::size_t least_compacted = 64;

} // namespace

bool Losses::Chain::is_over() const {
    return first->is_acknowledged() || last->is_acknowledged() || (has_owner && owner.expired());
}

void Losses::add(std::uint64_t begin, std::uint64_t end, const LossPtr& failure,
                 std::uint64_t order) {
    Chain fresh{failure, failure, order, false, {}};
    for (const auto& [address, owner] : failure->owners) {
        if (address == begin) {
            fresh.has_owner = true;
            fresh.owner = owner;
        }
    }
    runs_.change(begin, end, [&](auto, auto, Run& run) {
        std::erase_if(run, [](const Chain& loss) { return loss.is_over(); });
        const auto chain = std::ranges::find_if(
            run, [&](const Chain& loss) { return root_of(loss.first) == root_of(failure); });
        if (chain == run.end()) {
            run.resize(std::min(run.size(), most_chains - 1));
            run.push_back(fresh);
        } else if (order > chain->order) {
            chain->last = failure;
            chain->order = order;
        }
    });
    note_change();
}

void Losses::overwrite(std::uint64_t begin, std::uint64_t end, std::uint64_t order) {
    bool any = false;
    if (size_ > 0) {
        runs_.read(begin, end, [&](auto, auto, const Run& run) { any |= !run.empty(); });
    }
    if (any) {
        runs_.change(begin, end, [&](auto, auto, Run& run) {
            std::erase_if(run, [&](const Chain& loss) { return loss.order < order; });
        });
        note_change();
    }
}

LossPtr Losses::find(std::uint64_t begin, std::uint64_t end) const {
    LossPtr found;
    if (size_ > 0) {
        runs_.read(begin, end, [&](auto, auto, const Run& run) {
            const auto loss = std::ranges::find_if_not(run, &Chain::is_over);
            if (!found && loss != run.end()) {
                found = root_of(loss->first);
            }
        });
    }
    return found;
}

Losses Losses::extract(std::uint64_t begin, std::uint64_t end) {
    Losses part;
    copy_to(part, begin, end);
    overwrite(begin, end);
    return part;
}

void Losses::copy_to(Losses& other, std::uint64_t begin, std::uint64_t end) const {
    runs_.read(begin, end, [&](std::uint64_t from, std::uint64_t to, const Run& run) {
        if (!std::ranges::all_of(run, &Chain::is_over)) {
            other.runs_.assign(from, to, run);
            other.size_ += 2;
        }
    });
    other.compact_at_ = 2 * other.size_;
}

/// Losses end without a word to this record, so it is rebuilt whenever it has doubled.
void Losses::note_change() {
    size_ += 2;
    if (size_ > std::max(compact_at_, least_compacted)) {
        Losses compact;
        copy_to(compact, 0, UINT64_MAX);
        *this = std::move(compact);
    }
}

} // namespace clsched::plan
