#pragma once

#include "plan/order/losses.hpp"
#include "support/nofail.hpp"

#include <clsched/error.hpp>

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>

namespace clsched::runtime {

/// The failures that were too many to keep. `wait_all` reports them in one error.
struct Overflow {
    plan::Loss failure;
    errc code = errc::data_lost;
    std::atomic<std::size_t> unseen = 0;
};

/// An error on its way to the application: a job's, or what a handler threw.
class Failure {
public:
    /// `cause` is set for a job that only lacked an input.
    explicit Failure(std::exception_ptr error, plan::LossPtr cause = nullptr,
                     bool is_cancel = false);

    [[nodiscard]] const std::exception_ptr& error() const { return error_; }
    [[nodiscard]] const plan::LossPtr& loss() const { return loss_; }

    /// Makes a stream's error answer for one of its items' too. Only before it is shared.
    void adopt(Failure& part);

    /// The application may read what the job was to write.
    void acknowledge() const;
    /// Throws the error at the application, which acknowledges it.
    [[noreturn]] void deliver();

private:
    friend class FailureLog;

    /// False if it was seen already.
    bool mark_seen();

    const std::exception_ptr error_;
    const plan::LossPtr loss_;
    nofail::vector<plan::LossPtr> parts_;
    std::shared_ptr<Overflow> overflow_;
    std::atomic<bool> seen_ = false;
};

/// What `wait_all` has yet to report, in bounded memory. Thread-safe.
class FailureLog {
public:
    /// Must come before the failure is shared.
    void record(const std::shared_ptr<Failure>& failure);
    /// The application has asked for this cancel, and will know of it when it sees all jobs end.
    void record_cancel(const Failure& failure);

    /// Acknowledges the cancels, and throws the first failure that nobody has seen.
    void deliver_next();
    /// The first failure of which the application has had no sign at all, or null.
    [[nodiscard]] std::exception_ptr first_unnoticed();

private:
    std::mutex mutex_;
    nofail::deque<std::shared_ptr<Failure>> failures_;
    std::shared_ptr<Overflow> overflow_;
    /// Each lasts only while some memory remembers it.
    nofail::vector<std::weak_ptr<plan::Loss>> cancels_;
};

} // namespace clsched::runtime
