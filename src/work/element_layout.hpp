#pragma once

// Whether the bytes of a host type mean the same numbers on a device.

#include "work/signature.hpp"

#include <boost/container/small_vector.hpp>

namespace clsched::work {

/// A type's numbers, with neighbours of one type joined.
using Fields = boost::container::small_vector<detail::Field, 4>;

/// Plain bytes, as from C, whose elements have no size that the application has stated.
inline bool is_plain_bytes(const detail::Element& element) {
    return element.category == detail::Category::raw_byte && element.size == 1;
}

Fields fields_of(const detail::Element& element);
Fields joined(std::span<const detail::Field> fields);
/// Whether they leave no byte of `size` out.
bool is_gapless(const Fields& fields, std::size_t size);

/// Throws `Mismatch` unless an array of `host` may be given for a pointer to `device`, or one
/// value for another of the same size. `row` is as in `ArrayArgument`.
void check_layout(const detail::Element& host, const DeviceType& device, std::uint64_t row = 0);

/// Whether an array of plain numbers may have been laid out without the type's padding.
bool may_lack_padding(const detail::Element& host, const DeviceType& device);

/// Such as "floats" or "4-byte integers".
std::string describe(const detail::Element& element);

} // namespace clsched::work
