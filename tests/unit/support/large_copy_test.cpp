#include "support/common.hpp"
#include "support/large_copy.hpp"
#include "support/tuning.hpp"

#include <gtest/gtest.h>

#include <future>

namespace clsched::support {
namespace {

TEST(LargeCopy, EveryByteIsCopiedAndNoOtherWhateverTheAlignment) {
    Threads threads("test", 3);
    const test::Numbers numbers = test::counting(tuning::huge_page);
    const std::span from = std::as_bytes(std::span(numbers));
    for (const std::size_t lead : {1U, 4096U, 1234567U}) {
        for (const std::size_t bytes : {std::size_t{0}, std::size_t{5}, from.size() - 3}) {
            std::vector<std::byte> to(lead + bytes + 1, std::byte{0xff});
            std::vector<std::byte> ideal = to;
            std::ranges::copy(from.first(bytes), &ideal[lead]);
            copy_on(threads, 3, std::span(to).subspan(lead, bytes), from.data());
            EXPECT_TRUE(to == ideal) << bytes << " bytes at " << lead;
        }
    }
    threads.join(HUGE_VAL);
}

TEST(LargeCopy, TheCallerDoesAllPartsIfTheHelpersAreBusy) {
    Threads threads("test", 1);
    std::promise<void> go;
    threads.post([ready = go.get_future().share()] { ready.wait(); });
    test::Numbers done;
    share_out(threads, 1, 9,
              [&](std::size_t part) { done.push_back(static_cast<std::uint32_t>(part)); });
    go.set_value();
    threads.join(HUGE_VAL);
    EXPECT_EQ(done, test::counting(9));
}

} // namespace
} // namespace clsched::support
