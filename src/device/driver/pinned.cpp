#include "device/driver/pinned.hpp"

#include "device/driver/quirks.hpp"
#include "support/fork.hpp"
#include "support/threads.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>

namespace clsched::device {
namespace {

struct Registry {
    std::mutex mutex;
    std::map<const std::byte*, std::shared_ptr<const PinnedBlock>> blocks;
};

Registry& registry() {
    // Never destroyed, because a pinned_vector may have static lifetime.
    static auto* const all = new Registry;
    return *all;
}

/// Returns the block, so that its driver is called after the lock is released.
std::shared_ptr<const PinnedBlock> unregister(void* data) {
    const std::scoped_lock lock(registry().mutex);
    auto node = registry().blocks.extract(static_cast<const std::byte*>(data));
    return node ? std::move(node.mapped()) : nullptr;
}

bool overlaps_a_block(const std::byte* data, std::size_t bytes) {
    const auto after = registry().blocks.lower_bound(data + bytes);
    return after != registry().blocks.begin() &&
           std::less{}(data, std::prev(after)->first + std::prev(after)->second->size());
}

void wait_until_unused(const std::shared_ptr<const PinnedBlock>& block) {
    const auto wait_for_others = [&](const auto& shared) {
        for (auto pause = std::chrono::microseconds(50);
             shared.use_count() > 1 && !block->written_off;
             pause = std::min(2 * pause, std::chrono::microseconds(5000))) {
            std::this_thread::sleep_for(pause);
        }
    };

    if (!support::Threads::is_any_current()) {
        wait_for_others(block->users);
    }
    block->released = true;
    // An attempt that lost its chunk may still be uploading after its job has ended.
    wait_for_others(block);
}

/// Null if the driver has none.
std::shared_ptr<void> allocate_shared_memory(const Context& context, std::size_t bytes) {
    using Allocate =
        void*(CL_API_CALL*)(cl_context, const cl_ulong*, std::size_t, cl_uint, cl_int*);
    using Free = cl_int(CL_API_CALL*)(cl_context, void*);
    const auto find = [&](const char* name) {
        return clGetExtensionFunctionAddressForPlatform(context.properties().platform, name);
    };
    const auto allocate = reinterpret_cast<Allocate>(find("clHostMemAllocINTEL"));
    const auto free = reinterpret_cast<Free>(find("clMemFreeINTEL"));
    void* const data =
        allocate != nullptr && free != nullptr
            ? allocate(context.get(), nullptr, bytes, static_cast<cl_uint>(page_alignment), nullptr)
            : nullptr;
    if (data == nullptr) {
        return nullptr;
    }
    return {data, [free, owner = context.get()](void* block) { free(owner, block); }};
}

} // namespace

PinnedBlock::PinnedBlock(std::shared_ptr<const Context> context, std::size_t bytes)
    : context_(std::move(context)), size_(std::max<std::size_t>(bytes, 1)) {
    if (context_ && quirks::pins_through_shared_memory(context_->properties())) {
        shared_ = allocate_shared_memory(*context_, size_);
        data_ = static_cast<std::byte*>(shared_.get());
    } else if (context_) {
        buffer_.reset(clCreateBuffer(context_->get(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                     size_, nullptr, nullptr));
    }
    if (buffer_) {
        data_ = static_cast<std::byte*>(clEnqueueMapBuffer(context_->side_queue(), buffer_.get(),
                                                           CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                                           size_, 0, nullptr, nullptr, nullptr));
        mapped_ = data_ != nullptr;
    }
    if (data_ == nullptr) {
        buffer_ = nullptr;
        context_ = nullptr;
        ordinary_ = allocate_pages(size_);
        data_ = ordinary_.get();
    }
    if (data_ == nullptr) {
        throw std::bad_alloc();
    }
}

PinnedBlock::PinnedBlock(std::shared_ptr<const Context> context, std::byte* data, std::size_t bytes)
    : context_(std::move(context)), data_(data), size_(bytes) {
    buffer_ = create(CLSCHED_CALL(clCreateBuffer), context_->get(),
                     cl_mem_flags{CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR}, bytes,
                     static_cast<void*>(data));
    // A driver pins the memory when a command first uses the buffer.
    std::byte first{};
    enqueue(CLSCHED_CALL(clEnqueueReadBuffer), nullptr, context_->side_queue(), buffer_.get(),
            cl_bool{CL_TRUE}, std::size_t{0}, sizeof(first), &first);
    if (quirks::pins_only_mapped_memory(context_->properties())) {
        // For reading, so that the unmap copies nothing.
        mapped_ = clEnqueueMapBuffer(context_->side_queue(), buffer_.get(), CL_TRUE, CL_MAP_READ, 0,
                                     bytes, 0, nullptr, nullptr, nullptr) != nullptr;
    }
}

PinnedBlock::~PinnedBlock() {
    if (mapped_) {
        // Not waited for: the device may be dead. The driver frees the buffer after the unmap.
        clEnqueueUnmapMemObject(context_->side_queue(), buffer_.get(), data_, 0, nullptr, nullptr);
        clFlush(context_->side_queue());
    }
}

bool PinnedBlock::is_pinned_for(const DeviceProperties& device) const {
    return context_ && quirks::share_pinned_memory(context_->properties(), device);
}

std::shared_ptr<void> allocate_pinned(std::shared_ptr<const Context> context, std::size_t bytes) {
    const auto block = std::make_shared<const PinnedBlock>(std::move(context), bytes);
    std::shared_ptr<void> handle(block->data(), [process = support::ProcessMark()](void* start) {
        if (!process.is_forked()) {
            unregister(start);
        }
    });
    const std::scoped_lock lock(registry().mutex);
    registry().blocks.emplace(block->data(), block);
    return handle;
}

std::shared_ptr<void> pin_in_place(std::shared_ptr<const Context> context, std::byte* data,
                                   std::size_t bytes, std::shared_ptr<const void> owner) {
    // Buffers over the same host memory are undefined, so two threads must not both find it free.
    static std::mutex one_at_a_time;
    const std::scoped_lock pinning(one_at_a_time);
    std::unique_lock lock(registry().mutex);
    if (!quirks::can_pin_in_place(context->properties()) || overlaps_a_block(data, bytes)) {
        return nullptr;
    }
    lock.unlock();
    try {
        const auto block = std::make_shared<const PinnedBlock>(std::move(context), data, bytes);
        lock.lock();
        registry().blocks.emplace(data, block);
        lock.unlock();
    } catch (const DriverError&) {
        return nullptr;
    }
    return {data, [owner = std::move(owner), process = support::ProcessMark()](void* start) {
                if (!process.is_forked()) {
                    wait_until_unused(unregister(start));
                }
            }};
}

std::shared_ptr<const PinnedBlock> find_pinned(const std::byte* data, std::size_t bytes) {
    const std::scoped_lock lock(registry().mutex);
    const auto after = registry().blocks.upper_bound(data);
    if (after == registry().blocks.begin()) {
        return nullptr;
    }
    const auto& [start, block] = *std::prev(after);
    return std::less_equal{}(data + bytes, start + block->size()) ? block : nullptr;
}

} // namespace clsched::device
