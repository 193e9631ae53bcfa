#include "device/memory/staging.hpp"

#include "device/driver/quirks.hpp"
#include "support/tuning.hpp"
#include "work/bound_task.hpp"

namespace clsched::device {

std::shared_ptr<PinnedBlock> Staging::acquire(std::size_t bytes) {
    // Few sizes, because pinning is slow and a chunk's size changes all the time.
    std::size_t size = tuning::largest_block;
    while (size / 8 >= bytes && size > work::small_array) {
        size /= 8;
    }
    for (const std::shared_ptr<PinnedBlock>& block : blocks_) {
        if (block.use_count() == 1 && block->size() == size) {
            return block;
        }
    }
    const bool pin = quirks::gains_from_pinning(context_->properties());
    try {
        return blocks_.emplace_back(std::make_shared<PinnedBlock>(pin ? context_ : nullptr, size));
    } catch (const std::bad_alloc&) {
        return nullptr;
    }
}

void Staging::prepare() {
    if (quirks::gains_from_pinning(context_->properties())) {
        acquire(tuning::largest_block / 8);
        acquire(tuning::largest_block);
    }
}

} // namespace clsched::device
