#pragma once

// Carries the application's functions, and their arguments' types, through the compiled library.
// Not for use by applications.

#include <clsched/arguments.hpp>
#include <clsched/detail/export.hpp>
#include <clsched/task.hpp>

#include <functional>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

namespace clsched::detail {

/// Where a function finds one of its arrays.
struct Site {
    /// The address of element 0 on the host, and a `cl_mem` on a device.
    void* memory = nullptr;
    std::size_t first = 0;
    std::size_t count = 0;
};

struct Invocation {
    Chunk chunk;
    /// One for each argument.
    std::vector<Site> sites;

    // For a library step: its state, and OpenCL's handles. The library releases the events.
    void* state = nullptr;
    void* context = nullptr;
    void* device = nullptr;
    void* queue = nullptr;
    std::vector<void*> events;
};

struct Code {
    std::function<void(Invocation&)> run;
};

using Setup = std::function<std::shared_ptr<void>(Invocation&)>;

CLSCHED_API std::shared_ptr<const KernelName> name_host_step();
CLSCHED_API std::shared_ptr<const KernelName> name_library_step(Setup setup);

/// Stands for an array until its site is known.
template <class T>
struct Pending {};

template <Mode M, class T>
Pending<std::conditional_t<M == Mode::in || M == Mode::whole, const T, T>>
keep(const ArrayView<M, T>& /*view*/) {
    return {};
}

template <class T>
Pending<T> keep(const LocalView<T>& /*view*/) {
    return {};
}

template <class T>
T keep(const T& value) {
    return value;
}

/// A view would pass memory that orders no job.
template <class T>
concept FunctionArgument =
    std::copy_constructible<std::decay_t<T>> && !std::is_array_v<std::remove_reference_t<T>> &&
    !std::ranges::borrowed_range<std::decay_t<T>>;

template <Mode M, class T>
Argument to_place(const ArrayView<M, T>& view) {
    return view.array;
}

template <class T>
Argument to_place(const LocalView<T>& view) {
    return view.local;
}

/// The value itself travels in the `Code`.
template <class T>
Argument to_place(const T& /*value*/) {
    return std::int64_t{0};
}

template <template <class> class Array, class T>
auto restore(const Pending<T>& /*kept*/, const Site& site) {
    return Array<T>::at(site);
}

template <template <class> class Array, class T>
const T& restore(const T& kept, const Site& /*site*/) {
    return kept; // NOLINT(bugprone-return-const-ref-from-parameter): it lives in the `Code`.
}

/// `call` gets the invocation and then the arguments, with `Array<T>::at(site)` for each array.
template <template <class> class Array, class Call, class... Arguments>
std::shared_ptr<const Code> make_code(Call call, const Arguments&... arguments) {
    using Kept = std::tuple<decltype(detail::keep(arguments))...>;
    return std::make_shared<const Code>(
        Code{[call, kept = Kept(detail::keep(arguments)...)](Invocation& invocation) {
            [&]<std::size_t... I>(std::index_sequence<I...>) {
                call(invocation, detail::restore<Array>(std::get<I>(kept), invocation.sites[I])...);
            }(std::index_sequence_for<Arguments...>{});
        }});
}

template <class T>
struct HostArray {
    static std::span<T> at(const Site& site) { return {static_cast<T*>(site.memory), site.count}; }
};

template <class Function, class... Arguments>
std::shared_ptr<const Code> make_host_code(const std::shared_ptr<Function>& function,
                                           const Arguments&... arguments) {
    return make_code<HostArray>(
        [function]<class... Values>(const Invocation& invocation, Values&&... values) {
            if constexpr (std::is_invocable_v<Function&, Chunk, Values...>) {
                (*function)(invocation.chunk, std::forward<Values>(values)...);
            } else {
                static_assert(std::is_invocable_v<Function&, Values...>,
                              "the function must take a clsched::Chunk, if it wants one, and then "
                              "each argument: std::span<const T> for in and whole, std::span<T> "
                              "for any other array");
                (*function)(std::forward<Values>(values)...);
            }
        },
        arguments...);
}

} // namespace clsched::detail
