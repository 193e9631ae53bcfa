#include "shortages/faults.hpp"

#include "virtual_gpu.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

#include <dlfcn.h>
#include <pthread.h>

namespace test {
namespace {

constinit std::atomic<bool> armed = false;
constinit std::atomic<Resource> scarce = Resource::memory;
constinit std::atomic<std::size_t> requests = 0;
constinit std::atomic<std::size_t> first_refused = 0;
constinit std::atomic<std::size_t> end_of_refusals = 0;

bool refuses(Resource resource) {
    if (!armed || resource != scarce || vgpu::is_in_driver()) {
        return false;
    }
    const std::size_t number = requests++;
    return number >= first_refused && number < end_of_refusals;
}

void* try_allocate(std::size_t bytes,
                   std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
    void* block = nullptr;
    const bool granted =
        !refuses(Resource::memory) &&
        posix_memalign(&block, std::max(static_cast<std::size_t>(alignment), sizeof(void*)),
                       std::max<std::size_t>(bytes, 1)) == 0;
    return granted ? block : nullptr;
}

void* or_throw(void* block) {
    if (block == nullptr) {
        throw std::bad_alloc();
    }
    return block;
}

} // namespace

void run_short_of(Resource resource, std::size_t first, std::size_t end) {
    scarce = resource;
    first_refused = first;
    end_of_refusals = end;
    requests = 0;
    armed = true;
}

std::size_t end_shortage() {
    armed = false;
    return requests;
}

} // namespace test

// NOLINTBEGIN(cert-dcl54-cpp, misc-new-delete-overloads,
// readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t bytes) {
    return test::or_throw(test::try_allocate(bytes));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
    return test::or_throw(test::try_allocate(bytes, alignment));
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
    return test::try_allocate(bytes);
}
void* operator new(std::size_t bytes, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
    return test::try_allocate(bytes, alignment);
}
void operator delete(void* block) noexcept {
    std::free(block);
}
void operator delete(void* block, std::size_t /*bytes*/) noexcept {
    std::free(block);
}
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
    std::free(block);
}
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
    std::free(block);
}

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*run)(void*), void* argument) noexcept {
    static const auto real =
        reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
    return test::refuses(test::Resource::threads) ? EAGAIN
                                                  : real(thread, attributes, run, argument);
}
// NOLINTEND(cert-dcl54-cpp, misc-new-delete-overloads,
// readability-inconsistent-declaration-parameter-name)
