#include "capi/steps.hpp"

#include "capi/errors.hpp"
#include "runtime/embedding.hpp"

#include <mutex>
#include <optional>

namespace clsched::capi {
namespace {

using detail::ArrayArgument;
using detail::Mode;

/// By function, so that a step which is made anew for each task is still one kind of work.
std::shared_ptr<const detail::KernelName> name_of(clsched_host_function function) {
    struct Names {
        std::mutex mutex;
        std::map<clsched_host_function, std::shared_ptr<const detail::KernelName>> known;
    };
    // Never destroyed, since `atexit` handlers may still make tasks.
    static auto* const names = new Names;
    const std::scoped_lock lock(names->mutex);
    auto& name = names->known[function];
    name = name ? name : detail::name_host_step();
    return name;
}

/// What a function gets for one argument.
struct Slot {
    /// A value's bytes. The allocator aligns them for any of C's types.
    std::vector<std::byte> value;
    /// Zero for a value.
    std::size_t element_size = 0;
};

Slot slot_for(const detail::Argument& argument) {
    const auto value = [](std::span<const std::byte> bytes) {
        return Slot{{bytes.begin(), bytes.end()}};
    };
    return std::visit(
        [&]<class T>(const T& own) {
            if constexpr (std::is_arithmetic_v<T>) {
                return value(std::as_bytes(std::span(&own, 1)));
            } else if constexpr (std::same_as<T, detail::RecordArgument>) {
                return value(std::as_bytes(std::span(own.bytes)));
            } else if constexpr (std::same_as<T, Sampler>) {
                return Slot{};
            } else {
                return Slot{{}, own.element.size};
            }
        },
        argument);
}

std::shared_ptr<const detail::Code> code_for(const Draft& draft) {
    std::vector<Slot> all;
    all.reserve(draft.step.arguments.size());
    for (const detail::Argument& argument : draft.step.arguments) {
        all.push_back(slot_for(argument));
    }
    auto run = [slots = std::move(all), function = draft.function, user = draft.user,
                what = draft.is_host_step ? "a host step"
                                          : "a twin"](const detail::Invocation& invocation) {
        std::vector<void*> arguments(slots.size());
        std::vector<std::size_t> bytes(slots.size());
        for (std::size_t i = 0; i < slots.size(); ++i) {
            const Slot& slot = slots[i];
            const bool is_value = slot.element_size == 0;
            arguments[i] =
                is_value ? const_cast<std::byte*>(slot.value.data()) : invocation.sites[i].memory;
            bytes[i] = is_value ? slot.value.size() : invocation.sites[i].count * slot.element_size;
        }
        const clsched_call call{invocation.chunk.begin, invocation.chunk.end, slots.size(),
                                arguments.data(), bytes.data()};
        call_back(what, [&] { return function(user, &call); });
    };
    return std::make_shared<const detail::Code>(detail::Code{std::move(run)});
}

[[noreturn]] void refuse_argument(const Draft& draft, std::size_t position, const char* mistake) {
    const std::string& name = draft.step.kernel->name;
    refuse((draft.is_host_step ? name : "kernel '" + name + "'") + ", argument " +
           std::to_string(position + 1) + ": " + mistake);
}

const void* counter_for(const Draft& draft, std::size_t append) {
    const auto named = draft.counters.find(append);
    std::optional<const void*> found;
    for (std::size_t i = 0; i < draft.step.arguments.size(); ++i) {
        const auto* array = std::get_if<ArrayArgument>(&draft.step.arguments[i]);
        if (array == nullptr || !is_counter(*array) ||
            (named != draft.counters.end() && named->second != i)) {
            continue;
        }
        if (found) {
            refuse_argument(draft, append,
                            "the step has several counters; call clsched_task_set_counter");
        }
        found = array->data;
    }
    if (!found) {
        refuse_argument(draft, append,
                        named == draft.counters.end()
                            ? "an append needs a counter; add one as CLSCHED_COUNTER"
                            : "the argument named as its counter is not a CLSCHED_COUNTER");
    }
    return *found;
}

Task finish(const Draft& draft) {
    detail::Step step = draft.step;
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
        auto* array = std::get_if<ArrayArgument>(&step.arguments[i]);
        if (array == nullptr) {
            continue;
        }
        if (array->mode == Mode::append) {
            detail::rearrange(*array).counter = counter_for(draft, i);
        } else if (array->mode == Mode::reduction && !array->reducer) {
            refuse_argument(draft, i,
                            "a reduction needs an operation; call clsched_task_set_operation or "
                            "clsched_task_set_reducer");
        } else if (array->mode == Mode::bare && draft.is_host_step) {
            refuse_argument(draft, i,
                            "a function cannot be analysed; pass CLSCHED_IN, CLSCHED_OUT or "
                            "another mode in place of CLSCHED_AUTO");
        }
    }
    step.code = draft.function != nullptr ? code_for(draft) : nullptr;
    return detail::make_task(std::move(step));
}

} // namespace

bool is_counter(const ArrayArgument& array) {
    return array.mode == Mode::reduction && array.arrangement &&
           array.arrangement->counter != nullptr;
}

Draft kernel_draft(const Kernel& kernel) {
    return {{embedding::name_of(kernel), {}, nullptr, nullptr}};
}

Draft host_draft(clsched_host_function function, void* user) {
    return {{name_of(function), {}, nullptr, nullptr}, function, user, true};
}

Task task_of(std::span<const Draft> drafts) {
    Task task = finish(drafts.front());
    for (const Draft& draft : drafts.subspan(1)) {
        task = task.then(finish(draft));
    }
    return task;
}

} // namespace clsched::capi
