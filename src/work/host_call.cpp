#include "work/host_call.hpp"

#include "work/merging.hpp"

#include <clsched/detail/code.hpp>

#include <algorithm>
#include <new>

namespace clsched::work {

Partials call_on_host(const BoundTask& task, Interval indices) {
    std::vector<Pages> temporaries;
    const auto temporary = [&](std::uint64_t bytes) {
        if (!temporaries.emplace_back(allocate_pages(bytes))) {
            throw std::bad_alloc();
        }
        return temporaries.back().get();
    };
    std::vector<std::byte*> bases;
    for (const Array& array : task.arrays) {
        if (array.reduction) {
            array.fill_with_identity({0, array.bytes()},
                                     bases.emplace_back(temporary(array.bytes())));
        } else if (array.is_appended()) {
            bases.push_back(temporary(array.bytes()));
        } else if (array.host != nullptr) {
            bases.push_back(array.host);
        } else {
            // Scratch for the slice alone, at an address that job-wide indices lead back from.
            const Interval slice = array.slice(indices);
            const auto address = reinterpret_cast<std::uintptr_t>(temporary(slice.size()));
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            bases.push_back(reinterpret_cast<std::byte*>(address - slice.begin));
        }
    }
    for (const Step& step : task.steps) {
        detail::Invocation invocation;
        invocation.chunk = task.chunk_for(step, indices);
        for (const Binding& binding : step.bindings) {
            detail::Site& site = invocation.sites.emplace_back();
            if (binding.kind == Binding::Kind::array) {
                site = {bases[binding.index], 0,
                        task.arrays[binding.index].bytes() / binding.element};
            } else if (binding.kind == Binding::Kind::image) {
                const std::size_t array = task.images[binding.index].array;
                site = {bases[array], 0, task.arrays[array].bytes() / binding.element};
            } else if (binding.kind == Binding::Kind::local) {
                site = {temporary(binding.size), 0, binding.size / binding.element};
            }
        }
        if (invocation.chunk.size() > 0) {
            step.code->run(invocation);
        }
    }
    Partials partials;
    for (std::size_t i = 0; i < bases.size(); ++i) {
        const Array& array = task.arrays[i];
        // A shared array has been changed where it lies.
        std::uint64_t bytes = array.is_shared() ? 0 : array.bytes();
        if (array.is_appended()) {
            bytes = product_up_to(
                read_count({bases[array.counter], task.arrays[array.counter].bytes()}),
                array.appended_bytes, bytes);
        }
        if (array.is_merged()) {
            partials.emplace_back(bases[i], bases[i] + bytes);
        }
    }
    return partials;
}

} // namespace clsched::work
