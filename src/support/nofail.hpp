#pragma once

// Containers for the library's own records. A transaction or a transfer cannot be abandoned
// halfway, so what it allocates must not throw: when the host has no memory, that comes from a
// reserve. Whatever grows with the application's data is allocated in the ordinary way, at a point
// where it may fail.

#include <boost/container/small_vector.hpp>

#include <atomic>
#include <concepts>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <new>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace clsched::nofail {

/// Makes sure that the reserve has this much left, so that new work is only taken on if it can be
/// seen through. Throws `std::bad_alloc`. The reserve is address space: no page is touched until
/// memory has run out.
void provide(std::size_t bytes);

/// If the reserve is used up too, it waits for memory to be freed.
[[nodiscard]] void* borrow(std::size_t bytes) noexcept;
/// False if the block is not the reserve's.
bool give_back(void* block, std::size_t bytes) noexcept;
inline constinit std::atomic<std::size_t> blocks_borrowed = 0;

[[nodiscard]] void* allocate(std::size_t bytes) noexcept;
void deallocate(void* block, std::size_t bytes) noexcept;

// NOLINTBEGIN(readability-identifier-naming, bugprone-sizeof-expression)
template <class T>
struct Allocator {
    using value_type = T;

    Allocator() = default;
    template <class Other>
    Allocator(const Allocator<Other>& /*other*/) noexcept {}

    [[nodiscard]] T* allocate(std::size_t count) const noexcept {
        static_assert(alignof(T) <= alignof(std::max_align_t));
        return static_cast<T*>(nofail::allocate(count * sizeof(T)));
    }
    void deallocate(T* block, std::size_t count) const noexcept {
        nofail::deallocate(static_cast<void*>(block), count * sizeof(T));
    }

    friend bool operator==(const Allocator&, const Allocator&) = default;
};
// NOLINTEND(readability-identifier-naming, bugprone-sizeof-expression)

using string = std::basic_string<char, std::char_traits<char>, Allocator<char>>;
template <class T>
using vector = std::vector<T, Allocator<T>>;
template <class T, std::size_t N>
using small_vector = boost::container::small_vector<T, N, Allocator<T>>;
template <class T>
using deque = std::deque<T, Allocator<T>>;
template <class T>
using list = std::list<T, Allocator<T>>;
template <class T, class Less = std::less<T>>
using set = std::set<T, Less, Allocator<T>>;
template <class Key, class T, class Less = std::less<Key>>
using map = std::map<Key, T, Less, Allocator<std::pair<const Key, T>>>;
template <class Key, class T, class Less = std::less<Key>>
using multimap = std::multimap<Key, T, Less, Allocator<std::pair<const Key, T>>>;
template <class Key, class T>
using unordered_map =
    std::unordered_map<Key, T, std::hash<Key>, std::equal_to<>, Allocator<std::pair<const Key, T>>>;

template <class T, class... Arguments>
std::shared_ptr<T> make_shared(Arguments&&... arguments) {
    return std::allocate_shared<T>(Allocator<std::remove_const_t<T>>(),
                                   std::forward<Arguments>(arguments)...);
}

/// For what a driver or another process's thread may still use. A leak checker can reach it.
void keep_for_ever(std::shared_ptr<void> object);

/// The message that `make` returns, or else one that is short enough to need no allocation.
std::string text(const std::invocable auto& make) {
    try {
        return std::string(make());
    } catch (const std::bad_alloc&) {
        return "out of memory";
    }
}

inline std::string text(std::string_view original) {
    return text([&] { return original; });
}

/// A callable that returns nothing. Copies share it.
template <class... Arguments>
class Callable {
public:
    Callable() = default;
    template <std::invocable<Arguments...> Own>
        requires(!std::same_as<Own, Callable>)
    Callable(Own callable)
        : callable_(nofail::make_shared<Own>(std::move(callable))),
          call_(
              [](void* own, Arguments... arguments) { (*static_cast<Own*>(own))(arguments...); }) {}

    void operator()(Arguments... arguments) const { call_(callable_.get(), arguments...); }
    explicit operator bool() const { return callable_ != nullptr; }

private:
    std::shared_ptr<void> callable_;
    void (*call_)(void*, Arguments...) = nullptr;
};

using Function = Callable<>;

} // namespace clsched::nofail
