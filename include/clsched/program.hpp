#pragma once

#include <clsched/arguments.hpp>
#include <clsched/detail/code.hpp>
#include <clsched/detail/export.hpp>
#include <clsched/task.hpp>

#include <clsched/devices.hpp>
#include <clsched/image.hpp>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace clsched {
namespace detail {

template <Mode M, class T>
Argument to_argument(ArrayView<M, T> view) {
    return std::move(view.array);
}

template <class T>
Argument to_argument(LocalView<T> view) {
    return view.local;
}

inline Argument to_argument(Sampler sampler) {
    return sampler;
}

/// A null pointer is an empty array of any type.
inline Argument to_argument(std::nullptr_t) {
    ArrayArgument array;
    array.mode = Mode::whole;
    array.element = {Category::raw_byte, 1};
    return array;
}

/// Arrays decay to pointers on the way in, and `Plain` refuses those.
template <Plain T>
Argument to_argument(T value) {
    if constexpr (std::is_enum_v<T>) {
        return to_argument(static_cast<std::underlying_type_t<T>>(value));
    } else if constexpr (std::is_floating_point_v<T> && sizeof(T) <= sizeof(double)) {
        return static_cast<double>(value);
    } else if constexpr (std::is_integral_v<T> && sizeof(T) <= sizeof(std::uint64_t)) {
        return static_cast<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(
            +value);
    } else {
        return RecordArgument{{reinterpret_cast<const char*>(std::addressof(value)), sizeof(T)},
                              element_of<T>()};
    }
}

/// Gives bare memory the form of the other arrays, and passes anything else on.
template <class X>
decltype(auto) wrap(X&& x) {
    if constexpr (Bare<X>) {
        return make_bare<typename SpanOf<X>::element_type>(detail::describe(Mode::bare, x));
    } else if constexpr (is_image<std::remove_cvref_t<X>>) {
        return make_bare<typename std::remove_cvref_t<X>::Pixel>(x.array);
    } else {
        return std::forward<X>(x);
    }
}

template <class T>
concept DeclaredArgument = requires(T&& value) { detail::to_argument(std::forward<T>(value)); };

template <class T>
concept KernelArgument = DeclaredArgument<T> || Bare<T> || is_image<std::remove_cvref_t<T>>;

template <class... Arguments>
Step make_step(std::shared_ptr<const KernelName> name, Arguments&&... arguments) {
    Step step{std::move(name), {}, nullptr, nullptr};
    step.arguments.reserve(sizeof...(arguments));
    (step.arguments.push_back(
         detail::to_argument(detail::wrap(std::forward<Arguments>(arguments)))),
     ...);
    return step;
}

} // namespace detail

/// A kernel with a C++ twin, from `Kernel::with_twin`. It is called like the kernel.
template <class Function>
class TwinKernel {
public:
    template <detail::KernelArgument... Arguments>
    [[nodiscard]] Task operator()(Arguments&&... arguments) const {
        detail::Step step = detail::make_step(name_, arguments...);
        step.code = detail::make_host_code(twin_, detail::wrap(arguments)...);
        return detail::make_task(std::move(step));
    }

private:
    friend class Kernel;

    TwinKernel(std::shared_ptr<const detail::KernelName> name, Function twin)
        : name_(std::move(name)), twin_(std::make_shared<Function>(std::move(twin))) {}

    std::shared_ptr<const detail::KernelName> name_;
    std::shared_ptr<Function> twin_;
};

/// A kernel of a `Program`, which it keeps alive. Immutable, so any thread may call it.
class Kernel {
public:
    /// Each argument is a number, a plain struct, `nullptr`, a `Sampler`, or memory: a container, a
    /// span, a `Buffer` or an `image`, bare or in a function of arguments.hpp such as `in`.
    /// Pointers and temporary containers do not compile. The job checks the arguments against the
    /// kernel's parameters.
    template <detail::KernelArgument... Arguments>
    [[nodiscard]] Task operator()(Arguments&&... arguments) const {
        return detail::make_task(detail::make_step(name_, std::forward<Arguments>(arguments)...));
    }

    /// `twin` does on the host what the kernel does on a device, and is written like the function
    /// of a `HostStep`. Host threads then take chunks too, or all of them if there is no device.
    template <class Function>
    [[nodiscard]] TwinKernel<Function> with_twin(Function twin) const {
        return {name_, std::move(twin)};
    }

private:
    friend class Program;

    explicit Kernel(std::shared_ptr<const detail::KernelName> name) : name_(std::move(name)) {}

    std::shared_ptr<const detail::KernelName> name_;
};

/// OpenCL C source. It belongs to no device or scheduler: each device builds it when a job first
/// needs it. Immutable and cheap to copy.
class CLSCHED_API Program {
public:
    /// Gives a device's build options. It is called once for each device, by the first call that
    /// gives the program to a scheduler which has that device.
    using OptionsFunction = std::function<std::string(const DeviceInfo&)>;

    explicit Program(std::string_view source, std::string build_options = "");
    Program(std::string_view source, OptionsFunction build_options);

    /// Reads the file, and the files that it includes from beside it, now. Build logs name them.
    [[nodiscard]] static Program from_file(const std::filesystem::path& path,
                                           std::string build_options = "");
    [[nodiscard]] static Program from_file(const std::filesystem::path& path,
                                           OptionsFunction build_options);

    /// A name that the program lacks is reported by the first job that uses it.
    [[nodiscard]] Kernel kernel(std::string name) const;

private:
    friend struct detail::Access;

    explicit Program(std::shared_ptr<const detail::Source> source) : source_(std::move(source)) {}

    std::shared_ptr<const detail::Source> source_;
};

} // namespace clsched
