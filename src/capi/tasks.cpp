// Making and joining tasks, and adding their arguments.

#include "capi/handles.hpp"
#include "capi/reducers.hpp"

using namespace clsched;
using namespace clsched::capi;

namespace {

clsched_result add_argument(const char* call, clsched_task* task, const auto& make) {
    return guarded(call,
                   [&] { value_of(task, "task").back().step.arguments.emplace_back(make()); });
}

void make_counter(detail::ArrayArgument& array) {
    if (array.count != sizeof(std::uint32_t) && array.count != sizeof(std::uint64_t)) {
        refuse("a counter is one integer of 4 or 8 bytes, but this has " +
               std::to_string(array.count));
    }
    // Unsigned sums have the same bits as signed ones.
    const clsched_type type =
        array.count == sizeof(std::uint32_t) ? CLSCHED_UINT32 : CLSCHED_UINT64;
    array.element = element_for(type);
    array.count = 1;
    array.reducer = standard_reducer(type, CLSCHED_SUM);
    detail::rearrange(array).counter = array.data;
}

detail::ArrayArgument array_of(const auto& memory, clsched_mode mode) {
    using enum detail::Mode;
    constexpr std::array modes{bare,   in,        out,    inout,     whole,
                               shared, reduction, append, reduction, bare};
    detail::ArrayArgument array =
        detail::describe(modes.at(known(mode, CLSCHED_AUTO_CONST, "clsched_mode")), memory);
    array.is_read_only = mode == CLSCHED_AUTO_CONST;
    if (mode == CLSCHED_COUNTER) {
        make_counter(array);
    }
    return array;
}

} // namespace

clsched_result clsched_task_create(const clsched_program* program, const char* kernel,
                                   clsched_task** task) {
    return guarded(__func__, [&] {
        auto& result = result_at(task, "task");
        result = new clsched_task(std::vector{
            kernel_draft(value_of(program, "program").kernel(not_null(kernel, "kernel")))});
    });
}

clsched_result clsched_task_create_host(clsched_host_function function, void* user,
                                        clsched_task** task) {
    return guarded(__func__, [&] {
        auto& result = result_at(task, "task");
        result = new clsched_task(std::vector{host_draft(not_null(function, "function"), user)});
    });
}

clsched_result clsched_task_copy(const clsched_task* task, clsched_task** copy) {
    return guarded(__func__, [&] {
        auto& result = result_at(copy, "copy");
        result = new clsched_task(value_of(task, "task"));
    });
}

clsched_result clsched_task_release(clsched_task* task) {
    return release(__func__, task);
}

clsched_result clsched_task_then(clsched_task* task, const clsched_task* next) {
    return guarded(__func__, [&] {
        std::vector<Draft>& drafts = value_of(task, "task");
        // A copy, since the two may be one task.
        std::vector<Draft> added = value_of(next, "next");
        drafts.insert(drafts.end(), std::move_iterator(added.begin()),
                      std::move_iterator(added.end()));
    });
}

clsched_result clsched_task_over(clsched_task* task, const clsched_range* range) {
    return guarded(__func__, [&] {
        const auto own = std::make_shared<const Range>(range_of(range));
        for (Draft& draft : value_of(task, "task")) {
            draft.step.range = draft.step.range ? draft.step.range : own;
        }
    });
}

clsched_result clsched_task_set_twin(clsched_task* task, clsched_host_function twin, void* user) {
    return guarded(__func__, [&] {
        Draft& draft = value_of(task, "task").back();
        if (draft.is_host_step) {
            refuse("the last step is a host step, and only a kernel can have a twin");
        }
        draft.function = not_null(twin, "twin");
        draft.user = user;
    });
}

clsched_result clsched_task_clear(clsched_task* task) {
    return guarded(__func__, [&] {
        Draft& draft = value_of(task, "task").back();
        draft.step.arguments.clear();
        draft.counters.clear();
    });
}

clsched_result clsched_task_add_value(clsched_task* task, const void* value, size_t bytes) {
    return add_argument(__func__, task, [&] {
        if (bytes_at(value, bytes, "value").empty()) {
            refuse("a value cannot have 0 bytes; for a null pointer call clsched_task_add_null");
        }
        return detail::RecordArgument{{static_cast<const char*>(value), bytes},
                                      {detail::Category::raw_byte, bytes}};
    });
}

clsched_result clsched_task_add_int(clsched_task* task, int64_t value) {
    return add_argument(__func__, task, [&] { return value; });
}

clsched_result clsched_task_add_uint(clsched_task* task, uint64_t value) {
    return add_argument(__func__, task, [&] { return value; });
}

clsched_result clsched_task_add_real(clsched_task* task, double value) {
    return add_argument(__func__, task, [&] { return value; });
}

clsched_result clsched_task_add_array(clsched_task* task, const void* data, size_t bytes,
                                      clsched_mode mode) {
    return add_argument(__func__, task,
                        [&] { return array_of(bytes_at(data, bytes, "data"), mode); });
}

clsched_result clsched_task_add_buffer(clsched_task* task, const clsched_buffer* buffer,
                                       clsched_mode mode) {
    return add_argument(__func__, task, [&] { return array_of(value_of(buffer, "buffer"), mode); });
}

clsched_result clsched_task_add_scratch(clsched_task* task, const clsched_scratch* scratch) {
    return add_argument(__func__, task, [&] { return value_of(scratch, "scratch"); });
}

clsched_result clsched_task_add_local(clsched_task* task, size_t bytes) {
    return add_argument(__func__, task, [&] { return local_memory<std::byte>(bytes).local; });
}

clsched_result clsched_task_add_null(clsched_task* task) {
    return add_argument(__func__, task, [] { return detail::to_argument(nullptr); });
}

clsched_result clsched_task_add_sampler(clsched_task* task, int normalized,
                                        clsched_addressing addressing, clsched_filter filter) {
    return add_argument(__func__, task, [&] {
        using enum Sampler::Addressing;
        constexpr std::array modes{clamp_to_edge, none, clamp, repeat, mirrored_repeat};
        return Sampler{
            normalized != 0,
            modes.at(known(addressing, CLSCHED_ADDRESS_MIRRORED_REPEAT, "clsched_addressing")),
            known(filter, CLSCHED_FILTER_LINEAR, "clsched_filter") == CLSCHED_FILTER_LINEAR
                ? Sampler::Filter::linear
                : Sampler::Filter::nearest};
    });
}
