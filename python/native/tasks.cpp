// Programs, arguments and tasks.

#include "parts.hpp"
#include "runtime/embedding.hpp"

#include <algorithm>
#include <map>

namespace clsched::python {
namespace {

using detail::ArrayArgument;
using detail::LocalArgument;
using detail::Mode;
using Sides = std::array<std::uint64_t, 3>;

class ArrayReducer final : public detail::Reducer {
public:
    ArrayReducer(const void* total, const nb::bytes& identity, nb::handle function)
        : own_total_(total), identity_(identity.c_str(), identity.size()),
          function_(hold(function)) {}

    [[nodiscard]] const void* identity() const override { return identity_.data(); }

    /// The function has the job's own total already, as an array, and gets None for it. For any
    /// other, such as the check's, it gets a copy, since Python code could keep a view.
    void combine(void* total, const std::byte* partial, std::size_t count) override {
        const std::size_t bytes = count * identity_.size();
        in_python([&] {
            const nb::object other =
                total == own_total_ ? nb::none() : nb::object(nb::bytearray(total, bytes));
            nb::handle(function_.get())(nb::bytes(partial, bytes), other);
            if (!other.is_none()) {
                std::ranges::copy(bytes_of(other), static_cast<std::byte*>(total));
            }
        });
    }

private:
    const void* own_total_;
    std::string identity_;
    Reference function_;
};

/// A field's offset, category, size and count.
using FieldTuple = std::array<std::size_t, 4>;

detail::Element make_element(int category, std::size_t size,
                             const std::vector<FieldTuple>& tuples) {
    // Never destroyed, since elements only point to their fields. The GIL guards it.
    static auto* const known = new std::map<std::vector<FieldTuple>, std::vector<detail::Field>>;
    std::vector<detail::Field>& fields = (*known)[tuples];
    for (const FieldTuple& own : std::span(tuples).subspan(fields.size())) {
        fields.push_back({own[0], static_cast<detail::Category>(own[1]), own[2], own[3]});
    }
    return {static_cast<detail::Category>(category), size, fields, true};
}

/// `memory` is an array, a buffer, or for scratch a count.
ArrayArgument make_array(int mode, const detail::Element& element, nb::handle memory,
                         std::uint64_t row) {
    ArrayArgument array;
    if (static_cast<Mode>(mode) == Mode::scratch) {
        array = scratch<std::byte>(nb::cast<std::uint64_t>(memory)).array;
    } else if (nb::isinstance<ByteBuffer>(memory)) {
        array = detail::describe(static_cast<Mode>(mode), nb::cast<const ByteBuffer&>(memory));
    } else {
        const std::span<std::byte> bytes = bytes_of(memory);
        array = detail::describe(static_cast<Mode>(mode), bytes);
    }
    array.count /= array.mode == Mode::scratch ? 1 : element.size;
    array.element = element;
    array.row = row;
    return array;
}

ArrayArgument make_foreign(int mode, const detail::Element& element, std::uintptr_t memory,
                           std::uint64_t offset, std::uint64_t count, std::uint64_t row) {
    ArrayArgument array;
    array.mode = static_cast<Mode>(mode);
    array.is_foreign = true;
    array.data = to_handle<_cl_mem>(memory);
    array.origin = offset;
    array.count = count;
    array.element = element;
    array.row = row;
    return array;
}

/// Calls `make` with the text, or with a function that calls Python's.
Program with_options(nb::handle options, const auto& make) {
    if (nb::isinstance<nb::str>(options)) {
        return make(nb::cast<std::string>(options));
    }
    return make(Program::OptionsFunction([held = hold(options)](const DeviceInfo& device) {
        return in_python(
            [&] { return nb::cast<std::string>(nb::handle(held.get())(to_tuple(device))); });
    }));
}

/// Unsigned sums have the same bits as signed ones.
ArrayArgument as_counter(ArrayArgument array) {
    std::uint32_t narrow = 0;
    std::uint64_t wide = 0;
    array.reducer = array.element.size == sizeof(narrow) ? counter(narrow).array.reducer
                                                         : counter(wide).array.reducer;
    detail::rearrange(array).counter = array.data;
    return array;
}

detail::Argument to_argument(nb::handle value) {
    if (nb::isinstance<ArrayArgument>(value)) {
        return nb::cast<const ArrayArgument&>(value);
    }
    if (nb::isinstance<LocalArgument>(value)) {
        return nb::cast<const LocalArgument&>(value);
    }
    if (nb::isinstance<detail::RecordArgument>(value)) {
        return nb::cast<const detail::RecordArgument&>(value);
    }
    if (nb::isinstance<Sampler>(value)) {
        return nb::cast<Sampler>(value);
    }
    if (value.is_none()) {
        return detail::to_argument(nullptr);
    }
    if (nb::isinstance<nb::float_>(value)) {
        return nb::cast<double>(value);
    }
    if (std::int64_t number = 0; nb::try_cast(value, number)) {
        return number;
    }
    return nb::cast<std::uint64_t>(value);
}

/// `function(begin, end, privates)` has its other arguments already. It gets copies of the chunk's
/// private reductions and appends, since Python code could keep a view of them for longer than they
/// last.
std::shared_ptr<const detail::Code> code_for(const std::vector<detail::Argument>& arguments,
                                             nb::handle function) {
    std::vector<std::pair<std::size_t, std::size_t>> reductions;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const auto* array = std::get_if<ArrayArgument>(&arguments[i]);
        if (array != nullptr && (array->mode == Mode::reduction || array->mode == Mode::append)) {
            reductions.emplace_back(i, array->count * array->element.size);
        }
    }
    auto run = [reductions, held = hold(function)](detail::Invocation& call) {
        in_python([&] {
            nb::list privates;
            for (const auto& [position, bytes] : reductions) {
                privates.append(nb::bytearray(call.sites[position].memory, bytes));
            }
            nb::handle(held.get())(call.chunk.begin, call.chunk.end, privates);
            for (std::size_t i = 0; i < reductions.size(); ++i) {
                std::ranges::copy(bytes_of(privates[i]),
                                  static_cast<std::byte*>(call.sites[reductions[i].first].memory));
            }
        });
    };
    return std::make_shared<detail::Code>(detail::Code{std::move(run)});
}

Task with_values(Task task, const nb::list& values, const std::optional<nb::object>& function) {
    std::vector<detail::Argument> arguments;
    arguments.reserve(values.size());
    for (const nb::handle value : values) {
        arguments.push_back(to_argument(value));
    }
    auto code = function ? code_for(arguments, *function) : nullptr;
    return embedding::with_arguments(std::move(task), std::move(arguments), std::move(code));
}

Range make_range(std::size_t dimensions, const Sides& size) {
    if (dimensions == 1) {
        return size[0];
    }
    return dimensions == 2 ? Range{size[0], size[1]} : Range{size[0], size[1], size[2]};
}

} // namespace

void define_tasks(nb::module_& module) {
    nb::class_<Range>(module, "Range")
        .def_static("of", make_range)
        .def("local", &Range::local<std::uint64_t, std::uint64_t, std::uint64_t>)
        .def("offset", &Range::offset<std::uint64_t, std::uint64_t, std::uint64_t>)
        .def("padded", &Range::padded)
        .def("split", &Range::split<std::uint64_t>)
        .def("sides", [](const Range& range) { return embedding::sides_of(range); });
    nb::class_<Sampler>(module, "Sampler")
        .def_static("of", [](bool normalized, int addressing, int filter) {
            return Sampler{normalized, static_cast<Sampler::Addressing>(addressing),
                           static_cast<Sampler::Filter>(filter)};
        });

    nb::class_<ArrayArgument>(module, "Array")
        .def_static("of", make_array)
        .def_static("foreign", make_foreign)
        .def("strided",
             [](ArrayArgument array, std::uint64_t stride, bool per_group) {
                 array.stride = stride;
                 array.per_group = per_group;
                 return array;
             })
        .def("with_halo",
             [](ArrayArgument array, std::uint64_t before, std::uint64_t after) {
                 array.halo_before = before;
                 array.halo_after = after;
                 return array;
             })
        .def("with_planes",
             [](ArrayArgument array, std::uint64_t planes, std::uint64_t pitch) {
                 detail::Arrangement& arrangement = detail::rearrange(array);
                 arrangement.planes = planes;
                 arrangement.pitch = pitch;
                 return array;
             })
        .def("shifted",
             [](ArrayArgument array, std::uint64_t shift) {
                 detail::rearrange(array).shift = shift;
                 return array;
             })
        .def("with_rows",
             [](ArrayArgument array, nb::handle offsets) {
                 const std::span<std::byte> bytes = bytes_of(offsets);
                 detail::RowOffsets own(bytes.size() / sizeof(std::uint64_t));
                 std::ranges::copy(bytes, std::as_writable_bytes(std::span(own)).begin());
                 detail::set_rows(array, std::move(own));
                 return array;
             })
        .def("as_image",
             [](ArrayArgument array, const Range& size, std::uint64_t channels, bool normalized) {
                 detail::make_image(array, size, channels);
                 detail::rearrange(array).normalized = normalized;
                 return array;
             })
        .def("read_only",
             [](ArrayArgument array) {
                 array.is_read_only = true;
                 return array;
             })
        .def("as_counter", as_counter)
        .def("counted_by",
             [](ArrayArgument array, const ArrayArgument& counter) {
                 detail::rearrange(array).counter = counter.data;
                 return array;
             })
        .def("reducing", [](ArrayArgument array, const nb::bytes& identity, nb::handle function) {
            array.reducer = std::make_shared<ArrayReducer>(array.data, identity, function);
            return array;
        });
    nb::class_<LocalArgument>(module, "Local")
        .def_static("of", [](const detail::Element& element, std::uint64_t count) {
            return LocalArgument{element, count};
        });
    nb::class_<detail::Element>(module, "Element").def_static("of", make_element);
    nb::class_<detail::RecordArgument>(module, "Record")
        .def_static("of", [](const detail::Element& element, const nb::bytes& bytes) {
            return detail::RecordArgument{{bytes.c_str(), bytes.size()}, element};
        });

    nb::class_<Task>(module, "Task")
        .def_static("of_host_step",
                    [] { return detail::make_task({detail::name_host_step(), {}, {}, {}}); })
        .def("with_arguments", with_values, nb::arg(), nb::arg().none())
        .def("then", &Task::then)
        .def("over", &Task::over);

    nb::class_<Program>(module, "Program")
        .def_static("of",
                    [](const std::string& source, nb::handle options) {
                        return with_options(
                            options, [&](auto own) { return Program(source, std::move(own)); });
                    })
        .def_static("from_file",
                    [](const nb::bytes& path, nb::handle options) {
                        return with_options(options, [&](auto own) {
                            return Program::from_file(path.c_str(), std::move(own));
                        });
                    })
        .def("kernel", [](const Program& program, std::string name) {
            return program.kernel(std::move(name))();
        });
}

} // namespace clsched::python
