#pragma once

#include <clsched/detail/count.hpp>
#include <clsched/detail/export.hpp>
#include <clsched/detail/memory.hpp>
#include <clsched/job.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace clsched {
namespace detail {

/// Runs `code` as a host step with this one argument. If there is code, the caller waits for it.
CLSCHED_API Job access_on_host(const ArrayArgument& buffer, std::function<void()> code);
/// Waits, and copies all of this argument, which is an `in`.
CLSCHED_API void read_into(const ArrayArgument& buffer, std::span<std::byte> to);
/// Throws `data_lost` if a failed job of the Buffer's scheduler was to write the bytes.
CLSCHED_API void check_source(const DataObject* object, std::span<const std::byte> bytes);
/// Like `memcpy`, on the threads of the Buffer's scheduler if that pays. `is_fresh` says that the
/// library has just allocated `to`. Its pages are then only made present if `from` is null.
CLSCHED_API void copy_bytes(const DataObject* object, void* to, const void* from, std::size_t bytes,
                            bool is_fresh);

} // namespace detail

/// A shared handle to data that stays on the devices between jobs; `Scheduler::buffer` makes one.
/// It serves as `x` in any argument of that scheduler's jobs, which keep it alive. Thread-safe. It
/// may outlive the scheduler, which then brings the data back to the host.
template <class T>
class Buffer {
public:
    using value_type = T;

    /// It has no elements.
    Buffer() = default;
    // There is no move, which would leave a size without its data.
    Buffer(const Buffer&) = default;
    Buffer& operator=(const Buffer&) = default;
    ~Buffer() = default;

    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    /// A handle to `count` of the same elements. A job that uses it depends only on those.
    template <detail::Integer First, detail::Integer Count>
    [[nodiscard]] Buffer view(First first, Count count) const {
        const std::uint64_t start = detail::count(first, 0, "a view's first element");
        const std::uint64_t length = detail::count(count, 0, "a view's size");
        if (start > size_ || length > size_ - start) {
            throw Error(errc::invalid_argument, "a view of " + std::to_string(length) +
                                                    " elements from " + std::to_string(start) +
                                                    " does not fit a Buffer of " +
                                                    std::to_string(size_));
        }
        return {object_, data_ + start, static_cast<std::size_t>(length)};
    }

    /// Waits for the jobs that write it. Throws `data_lost` if any of it is lost.
    [[nodiscard]] std::vector<T> read() const {
        std::vector<T> result;
        detail::access_on_host(detail::describe(detail::Mode::in, *this), [&] {
            if constexpr (!std::same_as<T, bool>) {
                result.reserve(size_);
                detail::copy_bytes(object_.get(), result.data(), nullptr, size_ * sizeof(T), true);
            }
            result.assign(data_, data_ + size_);
        }).wait();
        return result;
    }

    /// The same, into the caller's memory, which has as many elements.
    void read(std::span<T> x) const {
        check_size(x.size(), "read", "from");
        detail::read_into(detail::describe(detail::Mode::in, *this), std::as_writable_bytes(x));
    }

    /// Replaces all of it by a copy of `x`, once the jobs that use it have ended.
    template <class X>
        requires detail::Elements<const X> && std::same_as<std::ranges::range_value_t<X>, T>
    void write(const X& x) const {
        const auto elements = detail::span_of(x);
        check_size(elements.size(), "write", "to");
        detail::check_source(object_.get(), std::as_bytes(elements));
        detail::access_on_host(detail::describe(detail::Mode::out, *this), [&] {
            detail::copy_bytes(object_.get(), data_, elements.data(), elements.size_bytes(), false);
        }).wait();
    }

    /// Copies to the host what the jobs so far will have written, so that it survives its devices
    /// until a later job writes it. Returns at once.
    Job checkpoint() const { // NOLINT(modernize-use-nodiscard)
        return detail::access_on_host(detail::describe(detail::Mode::in, *this), nullptr);
    }

private:
    friend class Scheduler;
    friend struct detail::BufferParts;

    Buffer(std::shared_ptr<detail::DataObject> object, T* data, std::size_t size)
        : object_(std::move(object)), data_(data), size_(size) {}

    void check_size(std::size_t count, const std::string& verb,
                    const std::string& preposition) const {
        if (count != size_) {
            throw Error(errc::invalid_argument, "cannot " + verb + ' ' + std::to_string(count) +
                                                    " elements " + preposition + " a Buffer of " +
                                                    std::to_string(size_) + "; " + verb + ' ' +
                                                    preposition + " a view of that size");
        }
    }

    std::shared_ptr<detail::DataObject> object_;
    /// In the host's copy, which is current only while a host step has it.
    T* data_ = nullptr;
    std::size_t size_ = 0;
};

} // namespace clsched
