#pragma once

// Finds the small tasks of a batch that one launch can run, and writes that launch's table.

#include "device/batch.hpp"

#include <span>

namespace clsched::device {

struct Layout;

/// Attempts that follow each other in their batch, and differ only in scalars and addresses.
struct Fusion {
    std::size_t first = 0;
    std::size_t count = 0;
    /// Where each column of the table starts, in the batch's packed slot.
    nofail::small_vector<std::int64_t, 8> columns;
};

/// Whether the attempt is all of one launch, which leaves the third dimension free.
bool is_fusable(const Attempt& attempt);

/// Sets `layout.fusions`, and sizes `layout.table`. `fusable` says which attempts have a fused
/// kernel. Packed arrays must not have their places yet.
void plan_fusions(const Batch& batch, const nofail::vector<bool>& fusable, Layout& layout);
/// Once all arrays have their places.
void fill_table(const Batch& batch, Layout& layout);

} // namespace clsched::device
