// Programs, arguments and tasks.

#include "parts.hpp"
#include "work/access.hpp"

#include <algorithm>

namespace clsched::python {
namespace {

using detail::ArrayArgument;
using detail::LocalArgument;
using detail::Mode;
using Sides = std::array<std::uint64_t, 3>;

class ArrayReducer final : public detail::Reducer {
public:
    ArrayReducer(const nb::bytes& identity, nb::handle function)
        : identity_(identity.c_str(), identity.size()), function_(hold(function)) {}

    [[nodiscard]] const void* identity() const override { return identity_.data(); }

    /// The function has the total already, as an array.
    void combine(void* /*total*/, const std::byte* partial, std::size_t count) override {
        in_python(
            [&] { nb::handle(function_.get())(nb::bytes(partial, count * identity_.size())); });
    }

private:
    std::string identity_;
    Reference function_;
};

detail::Element to_element(int category, std::size_t size) {
    return {static_cast<detail::Category>(category), size};
}

/// `memory` is an array, a buffer, or for scratch a count.
ArrayArgument make_array(int mode, int category, std::size_t size, nb::handle memory) {
    ArrayArgument array;
    if (static_cast<Mode>(mode) == Mode::scratch) {
        array = scratch<std::byte>(nb::cast<std::uint64_t>(memory)).array;
    } else if (nb::isinstance<ByteBuffer>(memory)) {
        array = detail::describe(static_cast<Mode>(mode), nb::cast<const ByteBuffer&>(memory));
    } else {
        const std::span<std::byte> bytes = bytes_of(memory);
        array = detail::describe(static_cast<Mode>(mode), bytes);
    }
    array.count /= array.mode == Mode::scratch ? 1 : size;
    array.element = to_element(category, size);
    return array;
}

detail::Argument to_argument(nb::handle value) {
    if (nb::isinstance<ArrayArgument>(value)) {
        return nb::cast<const ArrayArgument&>(value);
    }
    if (nb::isinstance<LocalArgument>(value)) {
        return nb::cast<const LocalArgument&>(value);
    }
    if (nb::isinstance<nb::bytes>(value)) {
        const auto bytes = nb::borrow<nb::bytes>(value);
        return detail::RecordArgument{{bytes.c_str(), bytes.size()}};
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
/// private reductions, since Python code could keep a view of them for longer than they last.
std::shared_ptr<const detail::Code> code_for(const detail::Step& step, nb::handle function) {
    std::vector<std::pair<std::size_t, std::size_t>> reductions;
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
        const auto* array = std::get_if<ArrayArgument>(&step.arguments[i]);
        if (array != nullptr && array->mode == Mode::reduction) {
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

Task with_arguments(Task task, const nb::list& values, const std::optional<nb::object>& function) {
    detail::Step& step = detail::Access::steps(task).front();
    step.arguments.reserve(values.size());
    for (const nb::handle value : values) {
        step.arguments.push_back(to_argument(value));
    }
    step.code = function ? code_for(step, *function) : nullptr;
    return task;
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
        .def("padded", &Range::padded);

    nb::class_<ArrayArgument>(module, "Array")
        .def_static("of", make_array)
        .def("strided",
             [](ArrayArgument array, std::uint64_t stride, bool per_group) {
                 array.stride = stride;
                 array.per_group = per_group;
                 return array;
             })
        .def("with_halo",
             [](ArrayArgument array, std::uint64_t halo) {
                 array.halo = halo;
                 return array;
             })
        .def("reducing", [](ArrayArgument array, const nb::bytes& identity, nb::handle function) {
            array.reducer = std::make_shared<ArrayReducer>(identity, function);
            return array;
        });
    nb::class_<LocalArgument>(module, "Local")
        .def_static("of", [](int category, std::size_t size, std::uint64_t count) {
            return LocalArgument{to_element(category, size), count};
        });

    nb::class_<Task>(module, "Task")
        .def_static("of_host_step",
                    [] { return detail::make_task({detail::name_host_step(), {}, {}, {}}); })
        .def("with_arguments", with_arguments, nb::arg(), nb::arg().none())
        .def("then", &Task::then)
        .def("over", &Task::over);

    nb::class_<Program>(module, "Program")
        .def(nb::init<const std::string&, std::string>())
        .def_static("from_file",
                    [](const nb::bytes& path, std::string options) {
                        return Program::from_file(path.c_str(), std::move(options));
                    })
        .def("kernel", [](const Program& program, std::string name) {
            return program.kernel(std::move(name))();
        });
}

} // namespace clsched::python
