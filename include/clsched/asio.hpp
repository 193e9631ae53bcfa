#pragma once

// Waiting for jobs with Boost.Asio, from Boost 1.74 on. This header is not part of clsched.hpp.

#include <clsched/detail/standard.hpp>

#ifdef CLSCHED_HAS_CXX20

#include <clsched/job.hpp>

// Boost 1.74's Asio uses std::exchange without including it.
#include <utility>

#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/version.hpp>
#if BOOST_VERSION >= 107700
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/cancellation_type.hpp>
#endif

#include <exception>

namespace clsched {
namespace detail {

struct StartWait {
    template <class Handler>
    void operator()(Handler handler, const Job& job) const {
        namespace asio = boost::asio;
#if BOOST_VERSION >= 107700
        if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
            // Not `total`, which promises that nothing has changed.
            slot.assign([job](asio::cancellation_type type) {
                using Type = asio::cancellation_type;
                if ((type & (Type::terminal | Type::partial)) != Type::none) {
                    job.cancel();
                }
            });
        }
#endif
        auto work =
            asio::make_work_guard(asio::get_associated_executor(handler, asio::system_executor()));
        job.on_done([handler = std::move(handler), work](const Job& ended) mutable {
            std::exception_ptr error;
            try {
                ended.wait();
            } catch (...) {
                error = std::current_exception();
            }
            asio::post(work.get_executor(), [handler = std::move(handler), error]() mutable {
#if BOOST_VERSION >= 107700
                asio::get_associated_cancellation_slot(handler).clear();
#endif
                std::move(handler)(error);
            });
            work.reset();
        });
    }
};

} // namespace detail

/// Completes as `void(std::exception_ptr)` when the job has ended: null if it is done, and
/// otherwise what `wait()` throws. The handler runs on its associated executor, never inside this
/// call, and that executor has work until then. Thread-safe.
///
/// From Boost 1.77 on, a terminal or partial cancellation cancels the job. The wait still lasts
/// until the job has ended, since its memory is borrowed until then.
template <class Token>
auto async_wait(const Job& job, Token&& token) {
    return boost::asio::async_initiate<Token, void(std::exception_ptr)>(detail::StartWait{}, token,
                                                                        job);
}

} // namespace clsched

#endif
