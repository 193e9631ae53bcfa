#include "runtime/failure_log.hpp"

#include "support/errors.hpp"
#include "support/text.hpp"
#include "support/weak_list.hpp"

#include <algorithm>
#include <utility>

namespace clsched::runtime {
namespace {

/// A service that never calls `wait_all` must not grow with its failures.
constexpr std::size_t most_kept = 1000;

errc code_in(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const Error& own) {
        return support::code_of(own);
    } catch (...) {
        return errc::data_lost;
    }
}

void set_acknowledged(plan::JobFailure& failure) {
    failure.acknowledged = true;
    (failure.cause ? *failure.cause : failure).noticed = true;
}

} // namespace

Mishap::Mishap(std::exception_ptr error, plan::FailurePtr cause, bool is_cancel)
    : error_(std::move(error)), failure_(nofail::make_shared<plan::JobFailure>()) {
    failure_->message = cause ? std::string() : message_of(error_);
    failure_->is_cancel = is_cancel;
    failure_->cause = std::move(cause);
}

void Mishap::adopt(Mishap& part) {
    part.mark_seen();
    parts_.push_back(part.failure_);
    parts_.insert(parts_.end(), part.parts_.begin(), part.parts_.end());
}

void Mishap::acknowledge() const {
    set_acknowledged(*failure_);
    for (const plan::FailurePtr& part : parts_) {
        set_acknowledged(*part);
    }
}

bool Mishap::mark_seen() {
    const bool is_news = !seen_.exchange(true);
    if (is_news && overflow_) {
        --overflow_->unseen;
    }
    return is_news;
}

void Mishap::deliver() {
    mark_seen();
    acknowledge();
    std::rethrow_exception(error_);
}

void FailureLog::record(const std::shared_ptr<Mishap>& mishap) {
    const std::scoped_lock lock(mutex_);
    if (mishaps_.size() == most_kept) {
        std::erase_if(mishaps_, [](const auto& other) { return other->seen_.load(); });
    }
    if (mishaps_.size() < most_kept) {
        mishaps_.push_back(mishap);
        return;
    }
    if (!overflow_ || overflow_->unseen == 0) {
        overflow_ = nofail::make_shared<Overflow>();
        overflow_->failure.message = message_of(mishap->error_);
        overflow_->code = code_in(mishap->error_);
    }
    ++overflow_->unseen;
    mishap->overflow_ = overflow_;
    mishap->failure_->summary = {overflow_, &overflow_->failure};
}

void FailureLog::record_cancel(const Mishap& mishap) {
    const std::scoped_lock lock(mutex_);
    support::append_weak(cancels_, mishap.failure_);
    for (const plan::FailurePtr& part : mishap.parts_) {
        support::append_weak(cancels_, part);
    }
}

void FailureLog::deliver_next() {
    std::unique_lock lock(mutex_);
    for (const std::weak_ptr<plan::JobFailure>& weak : std::exchange(cancels_, {})) {
        if (const plan::FailurePtr cancel = weak.lock()) {
            set_acknowledged(*cancel);
        }
    }
    while (!mishaps_.empty()) {
        const std::shared_ptr<Mishap> next = std::move(mishaps_.front());
        mishaps_.pop_front();
        if (next->mark_seen()) {
            lock.unlock();
            next->deliver();
        }
    }
    if (const std::shared_ptr<Overflow> rest = std::exchange(overflow_, nullptr);
        rest && rest->unseen > 0) {
        rest->failure.acknowledged = true;
        std::rethrow_exception(support::make_error(rest->code, [&] {
            return fmt::format("{} more jobs have failed, too many to keep; the first of them: {}",
                               rest->unseen.load(), rest->failure.message);
        }));
    }
}

std::exception_ptr FailureLog::first_unnoticed() {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(mishaps_, [](const std::shared_ptr<Mishap>& mishap) {
        return !mishap->seen_ && !plan::root_of(mishap->failure_)->noticed;
    });
    return found == mishaps_.end() ? nullptr : (*found)->error_;
}

} // namespace clsched::runtime
