#pragma once

#include "region/region.hpp"
#include "support/bytes.hpp"

#include <clsched/detail/argument.hpp>

#include <atomic>
#include <cstddef>
#include <memory>

namespace clsched::detail {

/// Data that the library owns, as a `Buffer` does. All other arrays are in `region::user_memory`.
struct DataObject {
    const region::DataId id;
    /// The host's copy.
    const std::shared_ptr<std::byte> home;
    /// Until a job is to write it, that copy can be read at any time.
    std::atomic<bool> may_have_changed = false;
    /// Its real home is a buffer object of the application's.
    bool is_adopted = false;
};

} // namespace clsched::detail

namespace clsched::work {

/// No array or slice is longer, and sums of a few such sizes cannot overflow.
inline constexpr std::uint64_t far = std::uint64_t{1} << 60U;

inline const detail::Arrangement& arrangement_of(const detail::ArrayArgument& array) {
    static const detail::Arrangement plain;
    return array.arrangement ? *array.arrangement : plain;
}

/// Each chunk works on a copy of its own, and the host combines those in the array's home.
inline bool is_merged(detail::Mode mode) {
    return mode == detail::Mode::reduction || mode == detail::Mode::shared ||
           mode == detail::Mode::append;
}

inline std::uint64_t bytes_of(const detail::ArrayArgument& array) {
    return product_up_to(array.count, array.element.size, far);
}

/// Scratch is in no object, and only the size of its region has a meaning.
inline region::Region region_of(const detail::ArrayArgument& array) {
    return array.object != nullptr
               ? region::Region{array.object->id, array.origin, array.origin + bytes_of(array)}
               : region::in_user_memory(array.data, bytes_of(array));
}

/// Two arguments share memory if these overlap.
inline region::Region identity_of(const detail::ArrayArgument& array) {
    return array.mode == detail::Mode::scratch
               ? region::in_user_memory(array.owner.get(),
                                        std::min<std::uint64_t>(bytes_of(array), 1))
               : region_of(array);
}

} // namespace clsched::work
