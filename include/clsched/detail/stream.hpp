#pragma once

// Hides a stream's item type from the compiled library. Not for use by applications.

#include <clsched/job.hpp>

#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace clsched::detail {

struct Stages {
    Stages() = default;
    Stages(const Stages&) = delete;
    Stages& operator=(const Stages&) = delete;
    virtual ~Stages() = default;

    /// Null at the end.
    virtual std::shared_ptr<void> produce(const std::stop_token& stop) = 0;
    virtual Job launch(void* item) = 0;
    virtual void consume(void* item) = 0;
};

template <class Source>
auto pull(Source& source, const std::stop_token& stop) {
    if constexpr (std::is_invocable_v<Source&, std::stop_token>) {
        return source(stop);
    } else {
        return source();
    }
}

template <class Source, class Launch, class Sink>
class TypedStages final : public Stages {
public:
    TypedStages(Source source, Launch launch, Sink sink)
        : source_(std::move(source)), launch_(std::move(launch)), sink_(std::move(sink)) {}

    std::shared_ptr<void> produce(const std::stop_token& stop) override {
        auto item = detail::pull(source_, stop);
        return item ? std::make_shared<Item>(std::move(*item)) : nullptr;
    }

    Job launch(void* item) override { return launch_(*static_cast<Item*>(item)); }

    void consume(void* item) override {
        if constexpr (std::is_invocable_v<Sink&, Item&>) {
            sink_(*static_cast<Item*>(item));
        } else {
            sink_(std::move(*static_cast<Item*>(item)));
        }
    }

private:
    using Item = decltype(detail::pull(std::declval<Source&>(), {}))::value_type;

    Source source_;
    Launch launch_;
    Sink sink_;
};

} // namespace clsched::detail
