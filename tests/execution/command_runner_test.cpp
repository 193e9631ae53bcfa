#include "device/execution/command_runner.hpp"
#include "fixture.hpp"

#include <gtest/gtest.h>

namespace clsched::device {
namespace {

struct Commands : OnADevice {
    using Kind = plan::Command::Kind;

    void add(Kind kind, std::uint64_t begin, std::uint64_t end) {
        const auto command = std::make_shared<Command>();
        command->planned = {{}, kind, {}, {{}, {{}, 0, allocated}}, {{}, begin, end}};
        command->host = {host, reinterpret_cast<std::byte*>(host->data())};
        runner.add(command);
    }

    Lines run() {
        EXPECT_TRUE(test::eventually([&] {
            runner.poll();
            runner.advance([&](plan::BatchId) { return writer; });
            return runner.empty();
        }));
        return std::exchange(news->lines, {});
    }

    std::uint64_t allocated = 4000;
    Writer writer = Writer::ended;
    std::shared_ptr<test::Numbers> host = std::make_shared<test::Numbers>(test::counting(1000));
    CommandRunner runner{resources};
};

TEST_F(Commands, MoreThanMayBeActiveAllRun) {
    add(Kind::allocate, 0, allocated);
    EXPECT_EQ(run(), Lines{"done"});
    for (const Kind kind : {Kind::upload, Kind::download}) {
        if (kind == Kind::download) {
            std::ranges::fill(*host, 0);
        }
        for (std::uint64_t at = 0; at < allocated; at += 40) {
            add(kind, at, at + 40);
        }
        EXPECT_EQ(run(), Lines(100, "done"));
    }
    EXPECT_EQ(*host, test::counting(1000));
}

TEST_F(Commands, AnAllocationPastTheLimitIsRefusedAndHoldsNothing) {
    allocated = limit + 1;
    add(Kind::allocate, 0, allocated);
    EXPECT_EQ(run(), Lines{"no memory"});
    EXPECT_EQ(resources.memory.allocated(), 0U);
}

} // namespace
} // namespace clsched::device
