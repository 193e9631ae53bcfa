#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace clsched {

/// A contiguous container of fixed size that devices transfer from and to at full speed, as they do
/// with a span of it. `Scheduler::pinned` makes one, and it may outlive that scheduler. It can be
/// moved but not copied, since pinned memory is slow to allocate.
template <class T>
class pinned_vector {
public:
    using value_type = T;
    using size_type = std::size_t;
    using difference_type = std::ptrdiff_t;
    using reference = T&;
    using const_reference = const T&;
    using pointer = T*;
    using const_pointer = const T*;
    using iterator = T*;
    using const_iterator = const T*;

    pinned_vector() = default;
    pinned_vector(const pinned_vector&) = delete;
    pinned_vector& operator=(const pinned_vector&) = delete;
    pinned_vector(pinned_vector&& other) noexcept
        : block_(std::move(other.block_)), size_(std::exchange(other.size_, 0)) {}
    pinned_vector& operator=(pinned_vector&& other) noexcept {
        block_ = std::move(other.block_);
        size_ = std::exchange(other.size_, 0);
        return *this;
    }
    ~pinned_vector() = default;

    [[nodiscard]] size_type size() const noexcept { return size_; }
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

    [[nodiscard]] T* data() noexcept { return static_cast<T*>(block_.get()); }
    [[nodiscard]] const T* data() const noexcept { return static_cast<const T*>(block_.get()); }
    T& operator[](size_type i) noexcept { return data()[i]; }
    const T& operator[](size_type i) const noexcept { return data()[i]; }
    [[nodiscard]] T& front() noexcept { return data()[0]; }
    [[nodiscard]] const T& front() const noexcept { return data()[0]; }
    [[nodiscard]] T& back() noexcept { return data()[size_ - 1]; }
    [[nodiscard]] const T& back() const noexcept { return data()[size_ - 1]; }

    [[nodiscard]] iterator begin() noexcept { return data(); }
    [[nodiscard]] const_iterator begin() const noexcept { return data(); }
    [[nodiscard]] iterator end() noexcept { return data() + size_; }
    [[nodiscard]] const_iterator end() const noexcept { return data() + size_; }

private:
    friend class Scheduler;

    pinned_vector(std::shared_ptr<void> block, size_type size)
        : block_(std::move(block)), size_(size) {
        std::uninitialized_value_construct_n(data(), size_);
    }

    std::shared_ptr<void> block_;
    size_type size_ = 0;
};

} // namespace clsched
