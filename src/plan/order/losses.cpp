#include "plan/order/losses.hpp"

#include "support/tuning.hpp"

#include <algorithm>

namespace clsched::plan {

using region::Region;

bool Losses::Chain::is_over() const {
    return first->is_acknowledged() || last->is_acknowledged() || (has_owner && owner.expired());
}

void Losses::add(const Region& region, const LossPtr& loss, std::uint64_t order) {
    Chain fresh{loss, loss, order, false, {}};
    for (const auto& [array, owner] : loss->owners) {
        if (array.data == region.data && array.begin == region.begin) {
            fresh.has_owner = true;
            fresh.owner = owner;
        }
    }
    runs_.update(region, [&](const Region&, Run& run) {
        std::erase_if(run, [](const Chain& chain) { return chain.is_over(); });
        const auto chain = std::ranges::find_if(
            run, [&](const Chain& other) { return root_of(other.first) == root_of(loss); });
        if (chain == run.end() && run.size() < tuning::most_losses_per_byte) {
            run.push_back(fresh);
        } else if (chain == run.end()) {
            // The later job's loss stays, since whatever overwrites that mends the other too.
            run.back() = order > run.back().order ? fresh : run.back();
        } else if (order > chain->order) {
            chain->last = loss;
            chain->order = order;
        }
    });
    // Losses end without a word to this record, so it is swept whenever it has doubled.
    if (runs_.size() > compact_at_) {
        runs_.prune_all([](const Run& run) { return std::ranges::all_of(run, &Chain::is_over); });
        compact_at_ = 2 * runs_.size();
    }
}

void Losses::overwrite(const Region& region, std::uint64_t order) {
    bool any = false;
    runs_.read(region, [&](const Region&, const Run&) { any = true; });
    if (any) {
        runs_.update(region, [&](const Region&, Run& run) {
            std::erase_if(run, [&](const Chain& chain) { return chain.order < order; });
        });
        runs_.prune(region, [](const Run& run) { return run.empty(); });
    }
}

LossPtr Losses::find(const Region& region) const {
    LossPtr found;
    runs_.read(region, [&](const Region&, const Run& run) {
        const auto chain = std::ranges::find_if_not(run, &Chain::is_over);
        if (!found && chain != run.end()) {
            found = root_of(chain->first);
        }
    });
    return found;
}

void Losses::copy_to(Losses& other, const Region& region) const {
    runs_.read(region, [&](const Region& part, const Run& run) {
        other.runs_.update(
            part, [&](const Region&, Run& own) { own.insert(own.end(), run.begin(), run.end()); });
    });
}

} // namespace clsched::plan
