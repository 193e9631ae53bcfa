#include "support/process.hpp"

#include <system_error>

#ifdef __linux__

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>
#include <vector>

namespace clsched::support {
namespace {

/// A socket, since writing to a pipe whose reader has died raises SIGPIPE in the application.
struct Channel {
    Channel() {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
            throw std::system_error(errno, std::generic_category());
        }
    }
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel() {
        close_end(ours);
        close_end(theirs);
    }

    void close_end(std::size_t end) {
        if (ends.at(end) >= 0) {
            close(std::exchange(ends.at(end), -1));
        }
    }

    static constexpr std::size_t ours = 0;
    static constexpr std::size_t theirs = 1;
    std::array<int, 2> ends{};
};

/// Standard input, output and errors.
using Channels = std::array<Channel, 3>;

class Child {
public:
    Child(std::span<const std::string> words, Channels& channels, Group group) : group_(group) {
        std::vector<char*> arguments;
        for (const std::string& word : words) {
            arguments.push_back(const_cast<char*>(word.c_str()));
        }
        arguments.push_back(nullptr);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        for (int i = 0; const Channel& channel : channels) {
            posix_spawn_file_actions_adddup2(&actions, channel.ends[Channel::theirs], i++);
        }
        posix_spawnattr_t attributes;
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setflags(&attributes, group == Group::own ? POSIX_SPAWN_SETPGROUP : 0);
        const int error =
            posix_spawn(&id_, arguments[0], &actions, &attributes, arguments.data(), environ);
        posix_spawnattr_destroy(&attributes);
        posix_spawn_file_actions_destroy(&actions);
        if (error != 0) {
            throw std::system_error(error, std::generic_category());
        }
        for (Channel& channel : channels) {
            channel.close_end(Channel::theirs);
        }
    }
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    ~Child() {
        // Once the application has reaped it, its id may be another process's.
        if (waitpid(id_, nullptr, WNOHANG) == 0) {
            kill(group_ == Group::own ? -id_ : id_, SIGKILL);
            while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
            }
        }
    }

private:
    pid_t id_ = 0;
    Group group_;
};

bool may_go_on(ssize_t count) {
    return count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN));
}

void send_some(Channel& channel, std::string_view& input) {
    const ssize_t count =
        send(channel.ends[Channel::ours], input.data(), input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    input.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (input.empty() || !may_go_on(count)) {
        // A child of another thread's `fork` may hold this end too, so closing would not end it.
        shutdown(channel.ends[Channel::ours], SHUT_WR);
        channel.close_end(Channel::ours);
    }
}

void receive_some(Channel& channel, std::string& text) {
    std::array<char, 16384> block{};
    const ssize_t count =
        recv(channel.ends[Channel::ours], block.data(), block.size(), MSG_DONTWAIT);
    if (!may_go_on(count)) {
        channel.close_end(Channel::ours);
    }
    text.append(block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
}

} // namespace

ProcessOutput run_process(std::span<const std::string> words, std::string_view input,
                          std::chrono::seconds limit, Group group) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point deadline = Clock::now() + limit;
    Channels channels;
    const Child child(words, channels, group);
    ProcessOutput result;
    while (channels[1].ends[Channel::ours] >= 0 || channels[2].ends[Channel::ours] >= 0) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        if (left.count() <= 0) {
            result.timed_out = true;
            break;
        }
        std::array<pollfd, 3> waits{{{channels[0].ends[Channel::ours], POLLOUT, 0},
                                     {channels[1].ends[Channel::ours], POLLIN, 0},
                                     {channels[2].ends[Channel::ours], POLLIN, 0}}};
        poll(waits.data(), waits.size(), static_cast<int>(left.count()));
        if (waits[0].revents != 0) {
            send_some(channels[0], input);
        }
        if (waits[1].revents != 0) {
            receive_some(channels[1], result.output);
        }
        if (waits[2].revents != 0) {
            receive_some(channels[2], result.errors);
        }
    }
    return result;
}

} // namespace clsched::support

#else

clsched::support::ProcessOutput
clsched::support::run_process(std::span<const std::string> /*words*/, std::string_view /*input*/,
                              std::chrono::seconds /*limit*/, Group /*group*/) {
    throw std::system_error(std::make_error_code(std::errc::function_not_supported));
}

#endif
