// What can be said about the array that a task was given last.

#include "capi/handles.hpp"
#include "capi/reducers.hpp"

using namespace clsched;
using namespace clsched::capi;
using detail::ArrayArgument;
using detail::Mode;

namespace {

/// `change` works on a copy, so that a call which fails has changed nothing.
clsched_result modify(const char* call, clsched_task* task, const auto& change) {
    return guarded(call, [&] {
        auto& arguments = value_of(task, "task").back().step.arguments;
        auto* array = arguments.empty() ? nullptr : std::get_if<ArrayArgument>(&arguments.back());
        if (array == nullptr) {
            refuse("the task's last argument is not an array; add the array first");
        }
        ArrayArgument own = *array;
        change(own);
        *array = std::move(own);
    });
}

void require(bool suits, const char* modes) {
    if (!suits) {
        refuse(std::string("the array's mode must be ") + modes);
    }
}

void require_sliced(const ArrayArgument& array) {
    require(detail::is_sliced(array.mode),
            "CLSCHED_IN, CLSCHED_OUT or CLSCHED_INOUT, unless it is scratch");
}

void require_reduction(const ArrayArgument& array) {
    require(array.mode == Mode::reduction && !is_counter(array), "CLSCHED_REDUCTION");
}

void set_element(ArrayArgument& array, const detail::Element& element) {
    const std::uint64_t bytes = array.count * array.element.size;
    if (bytes % detail::count(element.size, 1, "an element's size") != 0) {
        refuse("the array's " + std::to_string(bytes) + " bytes are not whole elements of " +
               std::to_string(element.size));
    }
    if (array.reducer && element.size != array.element.size) {
        refuse("the array is combined in elements of " + std::to_string(array.element.size) +
               " bytes, which cannot change");
    }
    array.element = element;
    array.count = bytes / element.size;
}

template <class T>
detail::RowOffsets offsets_at(const void* offsets, std::size_t count) {
    detail::RowOffsets own;
    const std::span<const T> given = span_at(static_cast<const T*>(offsets), count, "offsets");
    own.reserve(given.size());
    for (const T offset : given) {
        own.push_back(detail::count(offset, 0, "a row's offset"));
    }
    return own;
}

detail::RowOffsets offsets_at(const void* offsets, std::size_t count, clsched_type type) {
    switch (type) {
    case CLSCHED_INT8: return offsets_at<std::int8_t>(offsets, count);
    case CLSCHED_UINT8: return offsets_at<std::uint8_t>(offsets, count);
    case CLSCHED_INT16: return offsets_at<std::int16_t>(offsets, count);
    case CLSCHED_UINT16: return offsets_at<std::uint16_t>(offsets, count);
    case CLSCHED_INT32: return offsets_at<std::int32_t>(offsets, count);
    case CLSCHED_UINT32: return offsets_at<std::uint32_t>(offsets, count);
    case CLSCHED_INT64: return offsets_at<std::int64_t>(offsets, count);
    case CLSCHED_UINT64: return offsets_at<std::uint64_t>(offsets, count);
    default: refuse("the type of the offsets must be an integer's");
    }
}

} // namespace

clsched_result clsched_task_set_type(clsched_task* task, clsched_type type) {
    return modify(__func__, task,
                  [&](ArrayArgument& array) { set_element(array, element_for(type)); });
}

clsched_result clsched_task_set_element_size(clsched_task* task, size_t bytes) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        set_element(array, {detail::Category::raw_byte, bytes});
    });
}

clsched_result clsched_task_set_stride(clsched_task* task, size_t elements) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require(detail::is_sliced(array.mode) || array.mode == Mode::append,
                "CLSCHED_IN, CLSCHED_OUT, CLSCHED_INOUT or CLSCHED_APPEND, unless it is scratch");
        array.stride = detail::count(elements, 1, "a stride");
        array.per_group = false;
    });
}

clsched_result clsched_task_set_per_group(clsched_task* task, size_t elements) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require_sliced(array);
        array.stride = detail::count(elements, 1, "a per_group count");
        array.per_group = true;
    });
}

clsched_result clsched_task_set_halo(clsched_task* task, size_t before, size_t after) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require(array.mode == Mode::in, "CLSCHED_IN");
        array.halo_before = before;
        array.halo_after = after;
    });
}

clsched_result clsched_task_set_planes(clsched_task* task, size_t count, size_t pitch) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require_sliced(array);
        detail::Arrangement& arrangement = detail::rearrange(array);
        arrangement.planes = detail::count(count, 1, "a number of planes");
        arrangement.pitch = pitch;
    });
}

clsched_result clsched_task_set_shift(clsched_task* task, size_t elements) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require_sliced(array);
        detail::rearrange(array).shift = elements;
    });
}

clsched_result clsched_task_set_rows(clsched_task* task, const void* offsets, size_t count,
                                     clsched_type type) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require_sliced(array);
        detail::set_rows(array, offsets_at(offsets, count, type));
    });
}

clsched_result clsched_task_set_image(clsched_task* task, unsigned dimensions, const size_t* size,
                                      unsigned channels, int normalized) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require(array.mode == Mode::bare || array.mode == Mode::whole ||
                    (detail::is_sliced(array.mode) && array.mode != Mode::scratch),
                "CLSCHED_AUTO, CLSCHED_IN, CLSCHED_OUT, CLSCHED_INOUT or CLSCHED_WHOLE");
        detail::make_image(array, range_of(dimensions, not_null(size, "size")),
                           detail::count(channels, 1, "an image's channels"));
        detail::rearrange(array).normalized = normalized != 0;
    });
}

clsched_result clsched_task_set_operation(clsched_task* task, clsched_type type,
                                          clsched_operation operation) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require_reduction(array);
        set_element(array, element_for(type));
        array.reducer = standard_reducer(type, operation);
    });
}

clsched_result clsched_task_set_reducer(clsched_task* task, const void* identity, size_t bytes,
                                        clsched_reduce_function function, void* user) {
    return modify(__func__, task, [&](ArrayArgument& array) {
        require_reduction(array);
        if (bytes != array.element.size) {
            if (array.element.category != detail::Category::raw_byte) {
                refuse("the identity has " + std::to_string(bytes) +
                       " bytes, and the array's type " + std::to_string(array.element.size));
            }
            set_element(array, {detail::Category::raw_byte, bytes});
        }
        array.reducer = callback_reducer(bytes_at(identity, bytes, "identity"),
                                         not_null(function, "function"), user);
    });
}

clsched_result clsched_task_set_counter(clsched_task* task, size_t position) {
    return modify(__func__, task, [&](const ArrayArgument& array) {
        require(array.mode == Mode::append, "CLSCHED_APPEND");
        Draft& draft = task->value.back();
        draft.counters[draft.step.arguments.size() - 1] = position;
    });
}
