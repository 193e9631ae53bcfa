// Buffers, pinned memory and scratch.

#include "capi/handles.hpp"

using namespace clsched;
using namespace clsched::capi;

clsched_result clsched_buffer_create(clsched_scheduler* scheduler, const void* data, size_t bytes,
                                     clsched_buffer** buffer) {
    return guarded(__func__, [&] {
        auto& result = result_at(buffer, "buffer");
        Scheduler& own = value_of(scheduler, "scheduler");
        result = new clsched_buffer(data == nullptr ? own.buffer<std::byte>(bytes)
                                                    : own.buffer(bytes_at(data, bytes, "data")));
    });
}

clsched_result clsched_buffer_adopt(clsched_scheduler* scheduler, _cl_mem* memory,
                                    clsched_buffer** buffer) {
    return guarded(__func__, [&] {
        auto& result = result_at(buffer, "buffer");
        result = new clsched_buffer(
            value_of(scheduler, "scheduler").adopt<std::byte>(not_null(memory, "memory")));
    });
}

clsched_result clsched_buffer_view(const clsched_buffer* buffer, size_t first, size_t bytes,
                                   clsched_buffer** view) {
    return guarded(__func__, [&] {
        auto& result = result_at(view, "view");
        result = new clsched_buffer(value_of(buffer, "buffer").view(first, bytes));
    });
}

clsched_result clsched_buffer_size(const clsched_buffer* buffer, size_t* bytes) {
    return guarded(__func__, [&] {
        auto& result = result_at(bytes, "bytes");
        result = value_of(buffer, "buffer").size();
    });
}

clsched_result clsched_buffer_read(const clsched_buffer* buffer, void* data, size_t bytes) {
    return guarded(__func__, [&] {
        value_of(buffer, "buffer").read(span_at(static_cast<std::byte*>(data), bytes, "data"));
    });
}

clsched_result clsched_buffer_write(clsched_buffer* buffer, const void* data, size_t bytes) {
    return guarded(__func__,
                   [&] { value_of(buffer, "buffer").write(bytes_at(data, bytes, "data")); });
}

clsched_result clsched_buffer_checkpoint(const clsched_buffer* buffer, clsched_job** job) {
    return start_job(__func__, job, [&] { return value_of(buffer, "buffer").checkpoint(); });
}

clsched_result clsched_buffer_release(clsched_buffer* buffer) {
    return release(__func__, buffer);
}

clsched_result clsched_pin_allocate(clsched_scheduler* scheduler, size_t bytes, void** data,
                                    clsched_pin** pin) {
    return guarded(__func__, [&] {
        auto& result = result_at(pin, "pin");
        auto& start = result_at(data, "data");
        const auto block = std::make_shared<pinned_vector<std::byte>>(
            value_of(scheduler, "scheduler").pinned<std::byte>(bytes));
        result = new clsched_pin(block);
        start = block->data();
    });
}

clsched_result clsched_pin_create(clsched_scheduler* scheduler, const void* data, size_t bytes,
                                  clsched_pin** pin) {
    return guarded(__func__, [&] {
        auto& result = result_at(pin, "pin");
        result = new clsched_pin(std::make_shared<Pin>(
            value_of(scheduler, "scheduler").pin(bytes_at(data, bytes, "data"))));
    });
}

clsched_result clsched_pin_release(clsched_pin* pin) {
    return release(__func__, pin);
}

clsched_result clsched_scratch_create(size_t bytes, clsched_scratch** scratch) {
    return guarded(__func__, [&] {
        auto& result = result_at(scratch, "scratch");
        result = new clsched_scratch(clsched::scratch<std::byte>(bytes).array);
    });
}

clsched_result clsched_scratch_release(clsched_scratch* scratch) {
    return release(__func__, scratch);
}
