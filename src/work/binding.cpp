#include "work/binding.hpp"

#include "region/region_map.hpp"
#include "work/access.hpp"
#include "work/conversion.hpp"
#include "work/element_layout.hpp"
#include "work/footprints.hpp"
#include "work/geometry.hpp"
#include "work/slicing.hpp"
#include "work/source.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace clsched::work {
namespace {

using detail::Access;
using detail::ArrayArgument;
using detail::Mode;
using region::Slicing;

std::uint64_t extent_of(const Range& range) {
    return Access::size(range).at(Access::split_axis(range));
}

/// Sets what of an array belongs to one call, and not to its shape.
void point_at(Array& array, const ArrayArgument& argument) {
    array.host = static_cast<std::byte*>(argument.data);
    // Results are merged into the host's copy, which an earlier phase has made the only one.
    array.access.array = is_merged(argument.mode)
                             ? region::in_user_memory(argument.data, bytes_of(argument))
                             : region_of(argument);
    if (array.reduction) {
        array.reducer = argument.reducer.get();
        array.identity.assign(static_cast<const char*>(argument.reducer->identity()),
                              argument.element.size);
    }
}

void point_at(Step& bound, const detail::Step& step) {
    bound.code = {bound.is_library ? step.code : nullptr, step.code.get()};
}

[[noreturn]] void refuse(const BoundTask& task, ArgumentIndex where, const Mismatch& mismatch) {
    throw Error(errc::invalid_argument, task.describe(where) + ": " + mismatch.what());
}

/// Keeps a unit of a job with long strides small beside a transfer and beside device memory.
std::uint64_t longest_grain(const Range& range, Steps steps, const CommonLimits& limits) {
    std::uint64_t per_index = 1;
    for_each_array(steps, [&](const ArrayArgument& array, ArgumentIndex /*where*/) {
        if (detail::is_sliced(array.mode)) {
            per_index += array.stride != 0
                             ? product_up_to(array.stride, array.element.size, bytes_of(array))
                             : bytes_of(array) / std::max<std::uint64_t>(extent_of(range), 1);
        }
    });
    return std::min(mib, limits.memory / 16) / per_index;
}

class Binder {
public:
    Binder(const Range& range, Steps steps, bool split, BoundTask& task)
        : range_(range), steps_(steps), split_(split), task_(task) {}

    void bind_arguments() {
        try {
            for (where_.step = 0; where_.step < steps_.size(); ++where_.step) {
                const auto& arguments = steps_[where_.step].arguments;
                Step& step = task_.steps[where_.step];
                step.bindings.reserve(arguments.size());
                for (where_.argument = 0; where_.argument < arguments.size(); ++where_.argument) {
                    const detail::Argument& argument = arguments[where_.argument];
                    step.bindings.push_back(
                        step.signature->is_function
                            ? bind_for_function(argument, step)
                            : bind(argument, step.signature->parameters[where_.argument]));
                }
            }
            check_outputs();
            find_counters();
            raise_objections();
        } catch (const Mismatch& mismatch) {
            refuse(task_, where_, mismatch);
        }
    }

private:
    /// What is known about an array beyond what devices need.
    struct Origin {
        const ArrayArgument* argument = nullptr;
        bool written = false;
        /// It reaches some pointer through which a kernel can write.
        bool writable = false;
    };

    Binding bind(const detail::Argument& argument, const Parameter& parameter) {
        if (const auto* array = std::get_if<ArrayArgument>(&argument)) {
            check_array(*array, parameter, items_of(range_of(steps_[where_.step], range_)));
            if (parameter.space == Space::image) {
                return bind_image(*array, parameter);
            }
            const std::size_t index = place(*array, parameter, nullptr);
            if (const DeviceType& type = parameter.type;
                type.size > array->element.size && !is_gapless(joined(type.fields), type.size)) {
                task_.arrays[index].padded_size = static_cast<std::uint32_t>(type.size);
            }
            return {Binding::Kind::array, index, 0, array->element.size};
        }
        if (const auto* local = std::get_if<detail::LocalArgument>(&argument)) {
            check_local(*local, parameter);
            return bind_local(*local);
        }
        if (const auto* sampler = std::get_if<Sampler>(&argument)) {
            check_sampler(*sampler, parameter);
            task_.samplers.push_back(*sampler);
            return {Binding::Kind::sampler, task_.samplers.size() - 1};
        }
        const std::size_t offset = task_.values.size();
        append_value(argument, parameter, task_.values);
        return {Binding::Kind::value, offset, task_.values.size() - offset};
    }

    Binding bind_image(const ArrayArgument& argument, const Parameter& parameter) {
        const Image image = image_for(argument, parameter);
        const std::size_t index = place(argument, parameter, &image);
        const Array& array = task_.arrays[index];
        // Pixels that the step may leave unwritten must come back as they were.
        const bool loads =
            !parameter.is_write_only || array.has_input() || array.first_use.step != where_.step;
        task_.images.push_back({image, index, loads, !parameter.is_const && writes(argument.mode)});
        return {Binding::Kind::image, task_.images.size() - 1, 0, argument.element.size};
    }

    static Binding bind_local(const detail::LocalArgument& local) {
        return {Binding::Kind::local, 0, product_up_to(local.count, local.element.size, far),
                local.element.size};
    }

    Binding bind_for_function(const detail::Argument& argument, const Step& step) {
        if (const auto* array = std::get_if<ArrayArgument>(&argument)) {
            Parameter parameter;
            parameter.space = Space::global;
            if (step.is_library &&
                (array->mode == Mode::shared || arrangement_of(*array).planes > 1)) {
                throw Mismatch("a library step gets one run of elements, and its changes cannot be "
                               "found; pass each plane as a view of its own, or use submit");
            }
            const std::size_t index = place(*array, parameter, nullptr);
            task_.arrays[index].exposed |= step.is_library;
            return {Binding::Kind::array, index, 0, array->element.size};
        }
        const auto* local = std::get_if<detail::LocalArgument>(&argument);
        if (local != nullptr && step.is_library) {
            throw Mismatch("local_memory is for kernels; pass scratch");
        }
        return local != nullptr ? bind_local(*local) : Binding{};
    }

    /// The earlier array that `argument` names again, if any.
    [[nodiscard]] std::optional<std::size_t> find_same(const ArrayArgument& argument,
                                                       const Slicing& slicing) const {
        std::optional<std::size_t> found;
        const auto compare = [&](std::size_t i) {
            const ArrayArgument& other = *origins_[i].argument;
            const bool same = argument.data == other.data && bytes_of(argument) == bytes_of(other);
            const bool alike = slicing == task_.arrays[i].access.slicing;
            if (writes(argument.mode) || origins_[i].written) {
                check_sharing(argument, i, same, alike);
            }
            if (same && alike) {
                found = i;
            }
        };
        const region::Region memory = identity_of(argument);
        // A short list is quicker to search than to index.
        for (std::size_t i = indexed_; i < origins_.size(); ++i) {
            if (memory.overlaps(identity_of(*origins_[i].argument))) {
                compare(i);
            }
        }
        index_.read(memory, [&](const region::Region&, const auto& arrays) {
            std::ranges::for_each(arrays, compare);
        });
        return found;
    }

    void add_origin(const ArrayArgument& argument) {
        constexpr std::size_t short_list = 16;
        origins_.push_back({&argument});
        for (; origins_.size() > short_list && indexed_ < origins_.size(); ++indexed_) {
            index_.update(identity_of(*origins_[indexed_].argument),
                          [&](const region::Region&, auto& arrays) { arrays.push_back(indexed_); });
        }
    }

    void check_sharing(const ArrayArgument& argument, std::size_t earlier, bool same,
                       bool alike) const {
        const char* problem = nullptr;
        if (!same) {
            problem = "it partly overlaps {}, and one of them is written; pass the same array to "
                      "both, or separate ones";
        } else if ((argument.mode == Mode::reduction) != task_.arrays[earlier].reduction) {
            problem = "it is the same memory as {}, and only one of them is a reduction, whose "
                      "total is not known until the job ends; use a second job";
        } else if (argument.mode != origins_[earlier].argument->mode &&
                   (is_merged(argument.mode) || task_.arrays[earlier].is_counted())) {
            problem = "it is the same memory as {}, and only one of them is shared or appended to; "
                      "pass the same to both";
        } else if (!alike) {
            problem = "it is the same memory as {}, which is sliced differently or has a halo, and "
                      "one of them is written, so chunks would depend on each other; write to a "
                      "separate array, use a second job, or use submit";
        }
        if (problem != nullptr) {
            throw Mismatch(fmt::format(fmt::runtime(problem),
                                       task_.describe(task_.arrays[earlier].first_use)));
        }
    }

    std::size_t place(const ArrayArgument& argument, const Parameter& parameter,
                      const Image* image) {
        check_arrangement(argument);
        // Constant memory is small, and a limit that depended on the chunk would strike at random.
        const bool is_constant = parameter.space == Space::constant && argument.mode == Mode::in;
        const bool is_cut =
            split_ && !is_constant && detail::is_sliced(argument.mode) && !task_.indices.empty();
        const Slicing slicing =
            is_cut ? slicing_of(argument, image, range_, task_, task_.steps[where_.step])
                   : Slicing{};
        const std::size_t index = find_same(argument, slicing).value_or(origins_.size());
        if (index == origins_.size()) {
            add_origin(argument);
            task_.arrays.push_back(new_array(argument, parameter, slicing));
        }
        Array& array = task_.arrays[index];
        Origin& origin = origins_[index];
        // A chunk's slice is written whole, and what lies past the last is not touched.
        add_mention(array.access, argument.mode,
                    !split_ && may_keep_a_tail(argument, range_of(steps_[where_.step], range_)),
                    array.first_use.step == where_.step);
        array.whole &= argument.mode == Mode::whole;
        if (array.is_shared()) {
            array.shared_piece =
                std::min(array.shared_piece, shared_piece_for(argument, parameter.type));
        }
        task_.steps[where_.step].is_inferred |= argument.is_inferred;
        const std::size_t alignment = steps_[where_.step].kernel->source->survey.alignment;
        array.misaligned |=
            array.is_resident() && alignment > 0 && argument.origin % alignment != 0;
        array.constant |= parameter.space == Space::constant;
        origin.written |= writes(argument.mode);
        origin.writable |= parameter.space != Space::constant && !parameter.is_const;
        return index;
    }

    [[nodiscard]] Array new_array(const ArrayArgument& argument, const Parameter& parameter,
                                  const Slicing& slicing) const {
        Array array;
        array.access.slicing = slicing;
        array.element = argument.element;
        array.first_use = where_;
        array.reduction = argument.mode == Mode::reduction;
        if (argument.mode == Mode::shared && argument.count > 0) {
            array.shared_piece = shared_piece_for(argument, parameter.type);
        } else if (argument.mode == Mode::append && argument.count > 0) {
            array.appended_bytes = argument.stride != 0
                                       ? product_up_to(argument.stride, argument.element.size, far)
                                       : std::max(parameter.type.size, argument.element.size);
        }
        point_at(array, argument);
        return array;
    }

    /// Whole numbers, if the kernel writes nothing smaller. Of two devices that write one number,
    /// one then wins, as on one device.
    [[nodiscard]] std::uint8_t shared_piece_for(const ArrayArgument& argument,
                                                const DeviceType& type) const {
        if (argument.written_piece != 0) {
            const bool has_numbers = type.category != Category::record && type.scalar_size > 0;
            return static_cast<std::uint8_t>(std::min<std::size_t>(
                argument.written_piece, has_numbers ? type.scalar_size : SIZE_MAX));
        }
        const detail::KernelName& kernel = *steps_[where_.step].kernel;
        const bool writes_numbers = type.category != Category::record && type.scalar_size > 0 &&
                                    !kernel.source->survey.of_kernel(kernel.name).casts_pointers;
        return static_cast<std::uint8_t>(writes_numbers ? type.scalar_size : 1);
    }

    void find_counters() {
        for (std::size_t i = 0; i < origins_.size(); ++i) {
            if (origins_[i].argument->mode != Mode::append) {
                continue;
            }
            where_ = task_.arrays[i].first_use;
            const void* wanted = arrangement_of(*origins_[i].argument).counter;
            const auto counter = std::ranges::find_if(origins_, [&](const Origin& other) {
                return other.argument->mode == Mode::reduction && other.argument->count == 1 &&
                       arrangement_of(*other.argument).counter == wanted;
            });
            if (counter == origins_.end()) {
                throw Mismatch("the call does not have its counter; pass counter(count) for that "
                               "pointer, with the same one integer");
            }
            task_.arrays[i].counter = static_cast<std::size_t>(counter - origins_.begin());
        }
    }

    void raise_objections() {
        for (where_.step = 0; where_.step < steps_.size(); ++where_.step) {
            if (const auto& objection = steps_[where_.step].objection) {
                where_.argument = objection->argument;
                throw Mismatch(objection->text);
            }
        }
    }

    /// Downloading an array that nothing uploaded or wrote would replace the user's data by noise.
    void check_outputs() {
        for (std::size_t i = 0; i < origins_.size(); ++i) {
            const Array& array = task_.arrays[i];
            if (array.has_output() && !array.in_place() && !array.is_shared() &&
                !origins_[i].writable) {
                where_ = array.first_use;
                throw Mismatch("it is read-only in the kernel but was passed as an output; pass "
                               "in(x) or whole(x)");
            }
        }
    }

    const Range& range_;
    Steps steps_;
    bool split_;
    BoundTask& task_;
    boost::container::small_vector<Origin, 8> origins_;
    /// The first `indexed_` arrays, by the memory that they cover.
    region::RegionMap<nofail::small_vector<std::size_t, 1>> index_;
    std::size_t indexed_ = 0;
    ArgumentIndex where_;
};

void check_count(const detail::Step& step, const Signature& signature) {
    if (signature.is_function || step.arguments.size() == signature.parameters.size()) {
        return;
    }
    std::string list;
    for (const Parameter& parameter : signature.parameters) {
        list += (list.empty() ? "" : ", ") + parameter.declaration();
    }
    throw Error(errc::invalid_argument,
                fmt::format("kernel '{}' takes {} arguments but was given {}; pass one for each of "
                            "({})",
                            signature.name, signature.parameters.size(), step.arguments.size(),
                            list));
}

} // namespace

BoundTask bind(const Range& range, Steps steps, bool split, std::span<const Target> targets,
               const CommonLimits& limits) {
    BoundTask task;
    GeometryLimits geometry{split, limits.largest_group, 1, true};
    for (const Target& target : targets) {
        const detail::Step& step = steps[task.steps.size()];
        check_count(step, *target.signature);
        geometry.ignores_groups &= step.kernel->source->survey.ignores_groups;
        Step& own = task.steps.emplace_back();
        own.program = target.program;
        own.signature = target.signature;
        own.is_library = step.kernel->source->form == Source::Form::library;
        point_at(own, step);
    }
    geometry.longest_grain = split ? longest_grain(range, steps, limits) : 1;
    choose_geometry(range, steps, geometry, task);
    Binder(range, steps, split, task).bind_arguments();
    cut_by_elements(task);
    return task;
}

void rebind(BoundTask& task, Steps steps) {
    for (Array& array : task.arrays) {
        point_at(array, std::get<ArrayArgument>(
                            steps[array.first_use.step].arguments[array.first_use.argument]));
    }
    task.values.clear();
    for (ArgumentIndex where; where.step < steps.size(); ++where.step) {
        Step& step = task.steps[where.step];
        point_at(step, steps[where.step]);
        for (where.argument = 0;
             !step.signature->is_function && where.argument < step.bindings.size();
             ++where.argument) {
            Binding& binding = step.bindings[where.argument];
            if (binding.kind != Binding::Kind::value) {
                continue;
            }
            try {
                binding.index = task.values.size();
                append_value(steps[where.step].arguments[where.argument],
                             step.signature->parameters[where.argument], task.values);
                binding.size = task.values.size() - binding.index;
            } catch (const Mismatch& mismatch) {
                refuse(task, where, mismatch);
            }
        }
    }
}

} // namespace clsched::work
