#include "capi/handles.hpp"

#include <optional>

using namespace clsched;
using namespace clsched::capi;

namespace {

struct ItemReleaser {
    void operator()(void* item) const {
        if (function != nullptr) {
            function(user, item);
        }
    }

    void (*function)(void* user, void* item);
    void* user;
};

using Item = std::unique_ptr<void, ItemReleaser>;

std::optional<Item> produce_item(const clsched_stream_options& stream, std::stop_token token) {
    const clsched_stop stop(std::move(token));
    std::optional<Item> item;
    call_back("a stream's source", [&] {
        void* given = nullptr;
        const int code = stream.source(stream.user, &stop, &given);
        if (given != nullptr) {
            item.emplace(given, ItemReleaser{stream.release, stream.user});
        }
        return code;
    });
    return item;
}

Job launch_item(const clsched_stream_options& stream, const Item& item) {
    Job job;
    call_back("a stream's launch", [&] {
        clsched_job* given = nullptr;
        const int code = stream.launch(stream.user, item.get(), &given);
        if (code == 0 || given != nullptr) {
            job = value_of(given, "the job from a stream's launch");
            delete given;
        }
        return code;
    });
    return job;
}

} // namespace

clsched_result clsched_stream(clsched_scheduler* scheduler, const clsched_stream_options* options,
                              clsched_job** job) {
    return start_job(__func__, job, [&] {
        const clsched_stream_options own = *not_null(options, "options");
        check_reserved(own.reserved, "clsched_stream_options");
        not_null(own.source, "source");
        not_null(own.launch, "launch");
        return value_of(scheduler, "scheduler")
            .stream([own](std::stop_token stop) { return produce_item(own, std::move(stop)); },
                    [own](const Item& item) { return launch_item(own, item); },
                    [own](const Item& item) {
                        if (own.sink != nullptr) {
                            call_back("a stream's sink",
                                      [&] { return own.sink(own.user, item.get()); });
                        }
                    },
                    {own.window, own.unordered == 0});
    });
}

clsched_result clsched_stop_requested(const clsched_stop* stop, int* requested) {
    return guarded(__func__, [&] {
        int& result = result_at(requested, "requested");
        result = value_of(stop, "stop").stop_requested() ? 1 : 0;
    });
}
