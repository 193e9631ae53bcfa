#include "support/large_copy.hpp"

#include "support/clock.hpp"
#include "support/mutex.hpp"
#include "support/tuning.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <latch>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace clsched::support {
namespace {

constexpr auto page = static_cast<std::size_t>(page_alignment);

/// How far `address` lies past a multiple of `step`.
std::size_t excess(const std::byte* address, std::size_t step) {
    return reinterpret_cast<std::uintptr_t>(address) % step;
}

} // namespace

void prefer_huge_pages([[maybe_unused]] std::span<std::byte> memory) {
#ifdef __linux__
    const std::size_t head = std::min(memory.size(), page - excess(memory.data(), page));
    // It is only advice, which a kernel may refuse.
    madvise(memory.data() + head, (memory.size() - head) / page * page, MADV_HUGEPAGE);
#endif
}

void share_out(Threads& threads, std::size_t helpers, std::size_t parts,
               const std::function<void(std::size_t)>& run) {
    struct Progress {
        explicit Progress(std::size_t count) : left(static_cast<std::ptrdiff_t>(count)) {}

        std::atomic<std::size_t> next = 0;
        std::latch left;
    };
    const auto progress = nofail::make_shared<Progress>(parts);
    const nofail::Function take_parts = [progress, parts, &run] {
        for (std::size_t part = progress->next++; part < parts; part = progress->next++) {
            run(part);
            progress->left.count_down();
        }
    };
    for (std::size_t i = 1; i < std::min(parts, helpers + 1); ++i) {
        threads.post(take_parts);
    }
    take_parts();
    const double spin_until = now() + tuning::longest_spin;
    while (!progress->left.try_wait() && now() < spin_until) {
        spin_once();
    }
    progress->left.wait();
}

void copy_on(Threads& threads, unsigned helpers, std::span<std::byte> to, const std::byte* from) {
    const std::size_t lead = excess(to.data(), tuning::huge_page);
    const auto copy_part = [&](std::size_t part) {
        const std::size_t begin = std::max<std::size_t>(part * tuning::huge_page, lead) - lead;
        const std::size_t end =
            std::min<std::size_t>(((part + 1) * tuning::huge_page) - lead, to.size());
        if (from != nullptr && begin < end) {
            std::memcpy(&to[begin], from + begin, end - begin);
        }
        for (std::size_t at = begin; from == nullptr && at < end; at += page) {
            to[at] = std::byte{0};
        }
    };
    share_out(threads, helpers, divide_up(lead + to.size(), tuning::huge_page),
              std::cref(copy_part));
}

} // namespace clsched::support
