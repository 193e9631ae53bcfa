#pragma once

#include "runtime/tables/job_table.hpp"

namespace clsched::runtime {

/// Decides when a thread of the application should feed a device itself: when all that is under
/// way is brief work on that one device. The work is planned and run as ever, but it is handed to
/// no other thread and back.
class ShortPath {
public:
    /// How a waiter can help.
    struct Help {
        /// The work will end soon, so the waiter may stay awake to end its batches.
        bool is_brief = false;
        /// Set if it should feed this worker's device too.
        std::shared_ptr<device::Worker> worker;
    };

    ShortPath(const Configuration& configuration, const plan::DevicePool& pool,
              const DeviceTable& devices, const JobTable& jobs);

    /// Whether the caller should enqueue the work that its submission has just started.
    [[nodiscard]] bool admits() const;
    [[nodiscard]] Help help() const;

private:
    /// The only GPU with work, or else the only device, if that work is brief.
    [[nodiscard]] std::optional<plan::DeviceId> brief_device() const;

    const plan::DevicePool& pool_;
    const DeviceTable& devices_;
    const JobTable& jobs_;
    /// The devices that take it.
    plan::DeviceSet open_to_;
};

} // namespace clsched::runtime
