#pragma once

#include "plan/residency.hpp"
#include "runtime/job_state.hpp"

#include <memory>
#include <mutex>
#include <vector>

namespace clsched::detail {

/// What all handles to one `Buffer` share.
class Store {
public:
    Store(plan::BufferId number, std::shared_ptr<std::byte> copy,
          std::shared_ptr<const runtime::Home> owner)
        : id(number), host(std::move(copy)), home(std::move(owner)) {}
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;
    ~Store();

    const plan::BufferId id;
    /// The host's copy, whose addresses also stand for the data wherever jobs are ordered.
    const std::shared_ptr<std::byte> host;
    const std::shared_ptr<const runtime::Home> home;

    /// Guards the rest, and the host's copy once the scheduler has gone.
    std::mutex mutex;
    bool alone = false;
    /// What was lost by then.
    std::vector<plan::Residency::Run> lost;
};

} // namespace clsched::detail
