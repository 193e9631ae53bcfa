// An Asio coroutine searches a key space on the devices and the host together, shows its progress,
// and cancels at the first hit. It also works on a machine with no OpenCL device.

#include <clsched/asio.hpp>
#include <clsched/clsched.hpp>

#include "kernels/key_search.hpp"
#include "sha256.hpp"
#include "shares.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>

#include <iostream>

namespace {

namespace asio = boost::asio;

constexpr std::uint64_t key_space = std::uint64_t{1} << 32U;
constexpr std::uint32_t keys_per_item = 16;

void search_on_host(clsched::Chunk chunk, std::uint64_t prefix, std::uint32_t keys,
                    std::span<std::uint64_t> found) {
    for (std::uint64_t key = chunk.begin * keys; key < chunk.end * keys; ++key) {
        if (sha256_prefix(key) == prefix) {
            found[0] = key;
        }
    }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine outlives its caller's
// references.
asio::awaitable<void> show_progress(clsched::Job job) {
    asio::steady_timer timer(co_await asio::this_coro::executor);
    while (!job.wait_for(std::chrono::seconds(0))) {
        std::cout << "searched " << 100 * job.progress() << "%\n";
        timer.expires_after(std::chrono::milliseconds(250));
        co_await timer.async_wait(asio::use_awaitable);
    }
}

asio::awaitable<std::uint64_t> search(clsched::Scheduler& scheduler, std::uint64_t prefix) {
    const auto executor = co_await asio::this_coro::executor;
    const auto kernel =
        clsched::Program{kernels::key_search}.kernel("key_search").with_twin(search_on_host);
    std::uint64_t key = 0;
    clsched::Job job;
    // This sees each chunk's result as it arrives, on a thread of the scheduler.
    const auto keep_hit = [&](std::uint64_t so_far, std::uint64_t hit) {
        if (hit != 0) {
            asio::post(executor, [&job] { job.cancel(); });
        }
        return so_far | hit;
    };
    job =
        scheduler.parallel_for(key_space / keys_per_item,
                               kernel(prefix, keys_per_item, clsched::reduction(key, keep_hit, 0)));
    asio::co_spawn(executor, show_progress(job), asio::detached);
    try {
        co_await clsched::async_wait(job, asio::use_awaitable);
    } catch (const clsched::Error& error) {
        if (error.code() != clsched::errc::cancelled) {
            throw;
        }
    }
    print_shares(job.report());
    co_return key;
}

} // namespace

int main() {
    constexpr std::uint64_t secret = 20'000'003;
    asio::io_context context;
    clsched::Scheduler scheduler;
    auto key = asio::co_spawn(context, search(scheduler, sha256_prefix(secret)), asio::use_future);
    context.run();
    const std::uint64_t found = key.get();
    std::cout << "the key is " << found << '\n';
    return found == secret ? 0 : 1;
}
