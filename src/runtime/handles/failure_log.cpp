#include "runtime/handles/failure_log.hpp"

#include "support/errors.hpp"
#include "support/text.hpp"
#include "support/tuning.hpp"
#include "support/weak_list.hpp"

#include <algorithm>
#include <utility>

namespace clsched::runtime {
namespace {

errc code_in(const std::exception_ptr& error) {
    try {
        std::rethrow_exception(error);
    } catch (const Error& own) {
        return support::code_of(own);
    } catch (...) {
        return errc::data_lost;
    }
}

void set_acknowledged(plan::Loss& failure) {
    failure.acknowledged = true;
    (failure.cause ? *failure.cause : failure).noticed = true;
}

} // namespace

Failure::Failure(std::exception_ptr error, plan::LossPtr cause, bool is_cancel)
    : error_(std::move(error)), loss_(nofail::make_shared<plan::Loss>()) {
    loss_->message = cause ? std::string() : message_of(error_);
    loss_->is_cancel = is_cancel;
    loss_->cause = std::move(cause);
}

void Failure::adopt(Failure& part) {
    part.mark_seen();
    parts_.push_back(part.loss_);
    parts_.insert(parts_.end(), part.parts_.begin(), part.parts_.end());
}

void Failure::acknowledge() const {
    set_acknowledged(*loss_);
    for (const plan::LossPtr& part : parts_) {
        set_acknowledged(*part);
    }
}

bool Failure::mark_seen() {
    const bool is_news = !seen_.exchange(true);
    if (is_news && overflow_) {
        --overflow_->unseen;
    }
    return is_news;
}

void Failure::deliver() {
    mark_seen();
    acknowledge();
    std::rethrow_exception(error_);
}

void FailureLog::record(const std::shared_ptr<Failure>& failure) {
    const std::scoped_lock lock(mutex_);
    if (failures_.size() == tuning::most_failures_kept) {
        std::erase_if(failures_, [](const auto& other) { return other->seen_.load(); });
    }
    if (failures_.size() < tuning::most_failures_kept) {
        failures_.push_back(failure);
        return;
    }
    if (!overflow_ || overflow_->unseen == 0) {
        overflow_ = nofail::make_shared<Overflow>();
        overflow_->failure.message = message_of(failure->error_);
        overflow_->code = code_in(failure->error_);
    }
    ++overflow_->unseen;
    failure->overflow_ = overflow_;
    failure->loss_->summary = {overflow_, &overflow_->failure};
}

void FailureLog::record_cancel(const Failure& failure) {
    const std::scoped_lock lock(mutex_);
    support::append_weak(cancels_, failure.loss_);
    for (const plan::LossPtr& part : failure.parts_) {
        support::append_weak(cancels_, part);
    }
}

void FailureLog::deliver_next() {
    std::unique_lock lock(mutex_);
    for (const std::weak_ptr<plan::Loss>& weak : std::exchange(cancels_, {})) {
        if (const plan::LossPtr cancel = weak.lock()) {
            set_acknowledged(*cancel);
        }
    }
    while (!failures_.empty()) {
        const std::shared_ptr<Failure> next = std::move(failures_.front());
        failures_.pop_front();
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
    const auto found = std::ranges::find_if(failures_, [](const std::shared_ptr<Failure>& failure) {
        return !failure->seen_ && !plan::root_of(failure->loss_)->noticed;
    });
    return found == failures_.end() ? nullptr : (*found)->error_;
}

} // namespace clsched::runtime
