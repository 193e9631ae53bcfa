#pragma once

// Turns one attempt's steps into kernel launches.

#include "device/batch.hpp"
#include "device/build/build.hpp"
#include "device/memory/images.hpp"
#include "device/memory/layout.hpp"
#include "device/memory/memory.hpp"

#include <optional>
#include <span>

namespace clsched::device {

/// Why the device cannot run this step, as far as its limits tell.
std::optional<Refusal> check_limits(const work::BoundTask& task, std::size_t step,
                                    const BuiltKernel& kernel, const DeviceProperties& device,
                                    ImageSupport& images);

/// The refusal that a launch's error amounts to, if the call was at fault and not the device.
std::optional<Refusal> as_refusal(const DriverError& error, const work::BoundTask& task);

/// What a kernel of ours takes after the user's arguments.
struct Additions {
    std::span<const std::int64_t> offsets;
    /// These two are null unless it takes them.
    cl_mem table = nullptr;
    cl_mem launch_counter = nullptr;
};

/// Where one attempt's arrays and images are.
struct Places {
    const Layout& layout;
    const Lease& lease;
    std::size_t attempt = 0;

    [[nodiscard]] cl_mem memory_of(std::size_t slot) const {
        return slot == ArrayLocation::null ? nullptr : lease[slot]->memory.get();
    }
    [[nodiscard]] const ArrayLocation& of_array(std::size_t array) const {
        return layout.locations_of(attempt)[array];
    }
    [[nodiscard]] DeviceBuffer& of_image(std::size_t image) const {
        return *lease[layout.image_slot(attempt, image)];
    }
};

void set_arguments(const work::BoundTask& task, const work::Step& step, cl_kernel kernel,
                   const Places& places, ImageSupport& images, const Additions& additions);

/// Lists what the attempt has changed in a shared array.
Owned<cl_event> enqueue_change_search(cl_command_queue queue, cl_kernel finder,
                                      const Places& places, const CountedResult& result,
                                      cl_mem launch_counter);

struct Launch {
    std::array<std::size_t, 3> offset{};
    std::array<std::size_t, 3> size{};
    /// Zeros leave it to the driver.
    std::array<std::size_t, 3> group{};
    cl_uint dimensions = 3;
};

/// The launch that starts at `indices.begin`, which it then moves past that launch. There is more
/// than one for a very long chunk, or one that ends in less than a work-group.
Launch next_launch(const work::BoundTask& task, const work::Step& step, work::Interval& indices);

/// The launch of all of the step by the user's own kernel, if that gives the same result as ours.
std::optional<Launch> original_launch(const work::BoundTask& task, const work::Step& step,
                                      work::Interval indices);

/// For `count` tasks like this one, which `is_fusable`.
Launch fused_launch(const work::BoundTask& task, const BuiltKernel& kernel, std::size_t count);

/// `after` may be null, and so is the result unless `with_event`.
Owned<cl_event> enqueue_launch(cl_command_queue queue, cl_kernel kernel, const Launch& launch,
                               cl_event after, bool with_event);

} // namespace clsched::device
