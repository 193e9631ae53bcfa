#include <clsched/asio.hpp>

#include "devices/fixture.hpp"

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#if BOOST_VERSION >= 107700
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#endif

#include <future>

namespace test {
namespace {

namespace asio = boost::asio;

struct Asio : OnDevices {
    clsched::Job good() { return scheduler.submit(x.size(), advance(1, clsched::inout(x))); }
    clsched::Job bad() { return scheduler.submit(1, advance(1)); }

    asio::awaitable<int> both() {
        co_await clsched::async_wait(good(), asio::use_awaitable);
        EXPECT_TRUE(context.get_executor().running_in_this_thread());
        try {
            co_await clsched::async_wait(bad(), asio::use_awaitable);
        } catch (const clsched::Error& error) {
            co_return error.code().value();
        }
        co_return 0;
    }

    Numbers x = counting(100);
    asio::io_context context;
};

TEST_F(Asio, ACallbackRunsOnItsExecutorWhichHasWorkUntilThen) {
    const clsched::Job job = good();
    int calls = 0;
    const auto wait = [&] {
        clsched::async_wait(job,
                            asio::bind_executor(context, [&, only_moves = std::make_unique<int>()](
                                                             const std::exception_ptr& error) {
                                EXPECT_FALSE(error);
                                EXPECT_TRUE(context.get_executor().running_in_this_thread());
                                EXPECT_EQ(x[1], 4U);
                                ++calls;
                            }));
    };
    wait();
    context.run();
    EXPECT_EQ(calls, 1);
    wait();
    EXPECT_EQ(calls, 1) << "it must not complete inside the call";
    context.restart();
    context.run();
    EXPECT_EQ(calls, 2);
}

TEST_F(Asio, AFutureAndACoroutineThrowWhatWaitWould) {
    clsched::async_wait(good(), asio::use_future).get();
    EXPECT_TRUE(throws([&] { clsched::async_wait(bad(), asio::use_future).get(); },
                       clsched::errc::invalid_argument));
    auto code = asio::co_spawn(context, both(), asio::use_future);
    context.run();
    EXPECT_EQ(code.get(), static_cast<int>(clsched::errc::invalid_argument));
    EXPECT_EQ(x[1], 13U);
    EXPECT_NO_THROW(scheduler.wait_all()) << "both failures have been seen";
}

#if BOOST_VERSION >= 107700
TEST_F(Asio, ACancellationSlotCancelsTheJob) {
    std::promise<void> go;
    scheduler.submit(clsched::HostStep{[&](std::span<std::uint32_t>) { go.get_future().wait(); }}(
        clsched::inout(x)));
    asio::cancellation_signal signal;
    std::exception_ptr result;
    clsched::async_wait(
        good(),
        asio::bind_cancellation_slot(
            signal.slot(), asio::bind_executor(
                               context, [&](const std::exception_ptr& error) { result = error; })));
    signal.emit(asio::cancellation_type::terminal);
    context.run();
    go.set_value();
    scheduler.wait_all();
    ASSERT_TRUE(result);
    EXPECT_TRUE(throws([&] { std::rethrow_exception(result); }, clsched::errc::cancelled));
    EXPECT_EQ(x[1], 1U);
}
#endif

} // namespace
} // namespace test
