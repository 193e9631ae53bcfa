#pragma once

// Image objects and samplers, in OpenCL's terms.

#include "device/driver/context.hpp"
#include "support/nofail.hpp"
#include "work/bound_task.hpp"

#include <optional>

namespace clsched::device {

/// Throws `DriverError`.
Owned<cl_mem> create_image(const Context& context, const work::Image& image);

/// Copies these bytes of an image, which are whole rows, from or to `buffer` at `offset`.
Owned<cl_event> enqueue_image_copy(cl_command_queue queue, cl_event after, const work::Image& image,
                                   cl_mem object, work::Interval bytes, cl_mem buffer,
                                   std::size_t offset, bool to_image);

/// What one context has for images. It asks the driver only when first needed, and may then throw
/// `DriverError`. Only for the device's worker.
class ImageSupport {
public:
    explicit ImageSupport(const Context& context) : context_(context) {}

    /// Why the device cannot have such an image.
    std::optional<std::string> obstacle_to(const work::Image& image);
    cl_sampler sampler(const Sampler& sampler);

private:
    const Context& context_;
    nofail::map<cl_mem_object_type, nofail::vector<cl_image_format>> formats_;
    nofail::map<std::array<cl_uint, 3>, Owned<cl_sampler>> samplers_;
};

} // namespace clsched::device
