#include "device/memory/images.hpp"

#include "device/driver/quirks.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace clsched::device {
namespace {

cl_mem_object_type type_of(const work::Image& image) {
    constexpr std::array<cl_mem_object_type, 3> plain{CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D,
                                                      CL_MEM_OBJECT_IMAGE3D};
    if (image.is_layered) {
        return image.dimensions == 2 ? CL_MEM_OBJECT_IMAGE1D_ARRAY : CL_MEM_OBJECT_IMAGE2D_ARRAY;
    }
    return plain.at(image.dimensions - 1);
}

cl_image_format format_of(const work::Image& image) {
    using Three = std::array<cl_uint, 3>;
    constexpr Three orders{CL_R, CL_RG, CL_RGBA};
    // For channels of 1, 2 and 4 bytes.
    Three types{0, CL_HALF_FLOAT, CL_FLOAT};
    if (image.category == work::Category::signed_integer) {
        types = image.normalized ? Three{CL_SNORM_INT8, CL_SNORM_INT16, 0}
                                 : Three{CL_SIGNED_INT8, CL_SIGNED_INT16, CL_SIGNED_INT32};
    } else if (image.category == work::Category::unsigned_integer) {
        types = image.normalized ? Three{CL_UNORM_INT8, CL_UNORM_INT16, 0}
                                 : Three{CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32};
    }
    return {orders.at(image.channels / 2), types.at(image.channel_bytes / 2)};
}

work::Sizes largest_size(const work::Image& image, const DeviceProperties& device) {
    work::Sizes largest{device.largest_2d_image[0], device.largest_2d_image[1], 1};
    if (image.is_layered) {
        largest.at(image.dimensions - 1) = device.most_image_layers;
    } else if (image.dimensions == 3) {
        largest = device.largest_3d_image;
    }
    return largest;
}

} // namespace

Owned<cl_mem> create_image(const Context& context, const work::Image& image) {
    const cl_image_format format = format_of(image);
    cl_image_desc description{};
    description.image_type = type_of(image);
    const unsigned sides = image.dimensions - (image.is_layered ? 1 : 0);
    description.image_width = image.size[0];
    description.image_height = sides > 1 ? image.size[1] : 0;
    description.image_depth = sides > 2 ? image.size[2] : 0;
    description.image_array_size = image.is_layered ? image.size.at(sides) : 0;
    return create(CLSCHED_CALL(clCreateImage), context.get(), cl_mem_flags{CL_MEM_READ_WRITE},
                  &format, &description, nullptr);
}

Owned<cl_event> enqueue_image_copy(cl_command_queue queue, cl_event after, const work::Image& image,
                                   cl_mem object, work::Interval bytes, cl_mem buffer,
                                   std::size_t offset, bool to_image) {
    std::array<std::size_t, 3> origin{};
    std::array<std::size_t, 3> region{image.size[0], image.size[1], image.size[2]};
    origin.at(image.dimensions - 1) = bytes.begin / image.row_bytes();
    region.at(image.dimensions - 1) = bytes.size() / image.row_bytes();
    return to_image ? enqueue(CLSCHED_CALL(clEnqueueCopyBufferToImage), after, queue, buffer,
                              object, offset, origin.data(), region.data())
                    : enqueue(CLSCHED_CALL(clEnqueueCopyImageToBuffer), after, queue, object,
                              buffer, origin.data(), region.data(), offset);
}

std::optional<std::string> ImageSupport::obstacle_to(const work::Image& image) {
    if (!context_.properties().has_images) {
        return "the device has no images";
    }
    if (type_of(image) == CL_MEM_OBJECT_IMAGE1D_ARRAY &&
        quirks::cannot_copy_to_1d_arrays(context_.properties())) {
        return "the driver cannot fill an image1d_array_t from a buffer; use an image2d_t";
    }
    const work::Sizes largest = largest_size(image, context_.properties());
    if (!std::ranges::equal(image.size, largest, std::less_equal{})) {
        return fmt::format("an image of {} is past the device's limit of {}; cut it into tiles",
                           fmt::join(std::span(image.size).first(image.dimensions), " x "),
                           fmt::join(std::span(largest).first(image.dimensions), " x "));
    }
    if (!formats_.contains(type_of(image))) {
        const auto list = [&](std::span<cl_image_format> formats) {
            cl_uint count = 0;
            check(clGetSupportedImageFormats(context_.get(), CL_MEM_READ_WRITE, type_of(image),
                                             static_cast<cl_uint>(formats.size()),
                                             formats.empty() ? nullptr : formats.data(), &count),
                  "clGetSupportedImageFormats");
            return count;
        };
        nofail::vector<cl_image_format> formats(list({}));
        list(formats);
        formats_.emplace(type_of(image), std::move(formats));
    }
    const auto is_wanted = [wanted = format_of(image)](const cl_image_format& format) {
        return format.image_channel_order == wanted.image_channel_order &&
               format.image_channel_data_type == wanted.image_channel_data_type;
    };
    if (std::ranges::none_of(formats_.at(type_of(image)), is_wanted)) {
        return fmt::format("the device has no such images of {}; every device with images has four "
                           "channels of floats, or of integers that are unsigned or not normalized",
                           image.describe_format());
    }
    return std::nullopt;
}

cl_sampler ImageSupport::sampler(const Sampler& sampler) {
    constexpr std::array<cl_uint, 5> modes{CL_ADDRESS_NONE, CL_ADDRESS_CLAMP_TO_EDGE,
                                           CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT,
                                           CL_ADDRESS_MIRRORED_REPEAT};
    constexpr std::array<cl_uint, 2> filters{CL_FILTER_NEAREST, CL_FILTER_LINEAR};
    const std::array key{static_cast<cl_uint>(sampler.normalized),
                         modes.at(static_cast<std::size_t>(sampler.addressing)),
                         filters.at(static_cast<std::size_t>(sampler.filter))};
    Owned<cl_sampler>& own = samplers_[key];
    if (!own) {
        own = create(CLSCHED_CALL(clCreateSampler), context_.get(), key[0], key[1], key[2]);
    }
    return own.get();
}

} // namespace clsched::device
