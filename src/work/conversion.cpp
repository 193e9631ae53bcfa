#include "work/conversion.hpp"

#include "work/data_object.hpp"
#include "work/element_layout.hpp"
#include "work/numbers.hpp"

#include <clsched/arguments.hpp>

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <cstring>

namespace clsched::work {
namespace {

using detail::Element;
using detail::Field;

/// Refuses the parameter unless it is of the kind that the argument fills.
void expect(bool suits, const Parameter& parameter, std::string_view given) {
    if (parameter.space == Space::unsupported) {
        throw Mismatch(fmt::format("{} arguments are not supported; pass the data as a global "
                                   "pointer, or as an ordinary image",
                                   parameter.type_name));
    }
    if (suits) {
        return;
    }
    if (parameter.is_buffer()) {
        throw Mismatch(fmt::format("it needs memory but was given {}; pass in(x), out(x), inout(x) "
                                   "or whole(x), or the array as it is",
                                   given));
    }
    if (parameter.space == Space::image) {
        throw Mismatch(fmt::format("it needs an image but was given {}; pass {}(image(x, size, "
                                   "channels))",
                                   given, parameter.is_const ? "in" : "out"));
    }
    if (parameter.space == Space::sampler) {
        throw Mismatch(fmt::format("it was given {}; pass a Sampler", given));
    }
    if (parameter.space == Space::local) {
        throw Mismatch(fmt::format("it was given {}; pass local_memory<T>(count)", given));
    }
    throw Mismatch(fmt::format(
        "it needs a value but was given {}; pass the value itself{}", given,
        parameter.type.is_number()
            ? ""
            : ": a struct or record, its bytes, or a std::array or tuple of its numbers"));
}

std::size_t count_of(const Fields& fields) {
    std::size_t count = 0;
    for (const Field& field : fields) {
        count += field.count;
    }
    return count;
}

/// Whether the record is so many numbers for as many of the parameter's, whatever their types.
bool is_convertible(const Element& host, const Fields& given, const DeviceType& type,
                    const Fields& wanted) {
    const bool is_list =
        host.category == Category::list ||
        (given.size() == 1 && is_gapless(given, host.size) &&
         given.front().category != Category::raw_byte &&
         (given.front().category == Category::real || given.front().size <= sizeof(std::uint64_t)));
    // A cl_float3 has a fourth component.
    const bool has_spare =
        type.lanes == 3 && count_of(given) == 4 && host.category != Category::list;
    return is_list && (type.category != Category::record || is_gapless(wanted, type.size)) &&
           (count_of(given) == count_of(wanted) || has_spare);
}

void convert(const std::string& bytes, const Fields& given, const Fields& wanted, char* to) {
    const auto* from = given.data();
    std::size_t used = 0;
    for (const Field& field : wanted) {
        for (std::size_t i = 0; i < field.count; ++i, ++used) {
            if (used == from->count) {
                ++from;
                used = 0;
            }
            const char* source = &bytes[from->offset + (used * from->size)];
            char* target = to + field.offset + (i * field.size);
            // A copy keeps a NaN's payload. Halfs may come as their bits.
            const bool half_bits = from->category == Category::unsigned_integer &&
                                   field.category == Category::real && field.size == 2;
            if (from->size == field.size && (from->category == field.category || half_bits)) {
                std::memcpy(target, source, field.size);
            } else {
                store_number(load_number(*from, source), field, target);
            }
        }
    }
}

void write_record(const detail::RecordArgument& record, const DeviceType& type, char* to) {
    const Element& host = record.element;
    const Fields given = fields_of(host);
    const Fields wanted = joined(type.fields);
    if (is_convertible(host, given, type, wanted)) {
        convert(record.bytes, given, wanted, to);
        // Kernels reach a fourth component by casts, so it goes along where it can.
        if (host.size == type.size && given.front().category == type.category && type.lanes == 3) {
            std::memcpy(to, record.bytes.data(), type.size);
        }
        return;
    }
    if (type.is_number() &&
        (host.category == Category::complex || host.category == Category::list)) {
        throw Mismatch(
            fmt::format("it is one number but was given {}; pass just one", count_of(given)));
    }
    if (host.category == Category::list) {
        throw Mismatch(
            type.category == Category::record && !is_gapless(wanted, type.size)
                ? fmt::format("it is a struct with padding; pass a record of {} bytes", type.size)
                : fmt::format("it has {} numbers but was given {}; pass as many", count_of(wanted),
                              count_of(given)));
    }
    if (record.bytes.size() != type.size) {
        throw Mismatch(
            host.category == Category::raw_byte
                ? fmt::format("it is {} bytes but was given {}; pass a value of its very type",
                              type.size, record.bytes.size())
                : fmt::format("it is {} bytes but the struct it was given is {}; make their "
                              "members and padding match",
                              type.size, record.bytes.size()));
    }
    check_layout(host, type);
    std::memcpy(to, record.bytes.data(), type.size);
}

Number number_in(const detail::Argument& argument) {
    if (const auto* real = std::get_if<double>(&argument)) {
        return *real;
    }
    if (const auto* integer = std::get_if<std::int64_t>(&argument)) {
        return *integer;
    }
    return std::get<std::uint64_t>(argument);
}

/// For memory that no value of the host's enters or leaves, where a struct's members do not matter.
void check_room(const Element& host, DeviceType type) {
    if (type.category == Category::record) {
        type.fields.clear();
    }
    check_layout({host.category, host.size,
                  host.category == Category::record ? std::span<const Field>() : host.fields},
                 type);
}

/// Plain numbers for vectors of three, or for structs, must come in whole elements. Nothing says
/// how they are grouped, so whatever is known of the array's shape and of the range is asked.
void check_grouping(const detail::ArrayArgument& array, const DeviceType& type,
                    std::uint64_t items) {
    const std::uint64_t group = type.size / array.element.size;
    const bool padded = !is_gapless(joined(type.fields), type.size);
    const bool follows_range =
        detail::is_sliced(array.mode) && !array.arrangement && array.stride == 0 && padded;
    const bool is_short = follows_range && items > 1 && array.count % items == 0 &&
                          array.count / items > 1 && array.count / items < group;
    const bool uneven_rows = array.row > 1 && array.row % group != 0 && group % array.row != 0;
    if (is_short || (padded && (array.count % group != 0 || uneven_rows))) {
        throw Mismatch(fmt::format(
            "each of its elements takes the room of {} {}{}, and the {} that it was given do not "
            "come in such groups; give each element {}{}",
            group, describe(array.element), padded ? ", padding included" : "", array.count, group,
            type.lanes == 3 ? ", or read plain numbers with vload3" : ""));
    }
}

} // namespace

void append_value(const detail::Argument& argument, const Parameter& parameter,
                  std::string& values) {
    const auto* record = std::get_if<detail::RecordArgument>(&argument);
    const DeviceType& type = parameter.type;
    const bool is_untyped = record != nullptr && record->element.category == Category::raw_byte;
    if (is_untyped && parameter.is_buffer()) {
        throw Mismatch("it needs memory but was given a value's bytes; pass an array, or adopt a "
                       "cl_mem and pass that Buffer");
    }
    expect(parameter.space == Space::value, parameter, record != nullptr ? "a struct" : "a number");
    values.resize(values.size() + type.size);
    char* const to = values.data() + values.size() - type.size;
    if (record != nullptr) {
        write_record(*record, type, to);
    } else if (type.is_number()) {
        store_number(number_in(argument), {0, type.category, type.size}, to);
    } else {
        throw Mismatch(fmt::format(
            "it was given a number; pass a struct of {} bytes{}", type.size,
            type.lanes > 1 ? fmt::format(", or a std::array or tuple of {} numbers", type.lanes)
                           : ""));
    }
}

void check_array(const detail::ArrayArgument& array, const Parameter& parameter,
                 std::uint64_t items) {
    if (arrangement_of(array).image_dimensions > 0) {
        expect(parameter.space == Space::image, parameter, "an image");
        return;
    }
    const bool is_null = array.count == 0 && array.element.category == Category::raw_byte;
    expect(parameter.is_buffer(), parameter, is_null ? "a null pointer" : "an array");
    if (array.mode == detail::Mode::scratch) {
        check_room(array.element, parameter.type);
    } else {
        check_layout(array.element, parameter.type, array.row);
    }
    if (may_lack_padding(array.element, parameter.type)) {
        check_grouping(array, parameter.type, items);
    }
}

void check_sampler(const Sampler& sampler, const Parameter& parameter) {
    expect(parameter.space == Space::sampler, parameter, "a Sampler");
    if (sampler.addressing > Sampler::Addressing::mirrored_repeat ||
        sampler.filter > Sampler::Filter::linear) {
        throw Mismatch("its addressing or its filter is none of those that Sampler names");
    }
    if (sampler.addressing >= Sampler::Addressing::repeat && !sampler.normalized) {
        throw Mismatch("repeating needs coordinates from 0 to 1; set normalized, or clamp instead");
    }
}

void check_local(const detail::LocalArgument& local, const Parameter& parameter) {
    expect(parameter.space == Space::local, parameter, "local_memory");
    check_room(local.element, parameter.type);
}

} // namespace clsched::work
