#include "work/image.hpp"

#include "work/data_object.hpp"
#include "work/element_layout.hpp"
#include "work/mismatch.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace clsched::work {
namespace {

struct ImageType {
    std::string_view name;
    unsigned dimensions = 0;
    bool is_layered = false;
    const char* sizes = nullptr;
};

constexpr std::array<ImageType, 5> image_types{
    {{"image1d_t", 1, false, "{width}"},
     {"image1d_array_t", 2, true, "{width, layers}"},
     {"image2d_t", 2, false, "{width, height}"},
     {"image2d_array_t", 3, true, "{width, height, layers}"},
     {"image3d_t", 3, false, "{width, height, depth}"}}};

void set_format(Image& image, const detail::Element& element) {
    const Fields fields = fields_of(element);
    if (fields.size() != 1 || !is_gapless(fields, element.size)) {
        throw Mismatch("an image's elements must be numbers of one type, or structs of just such");
    }
    const Category category = fields.front().category;
    image.category = category == Category::raw_byte ? Category::unsigned_integer : category;
    image.channel_bytes = category == Category::raw_byte ? 1 : fields.front().size;
    const bool is_real = image.category == Category::real;
    const char* remedy = nullptr;
    if (image.channels != 1 && image.channels != 2 && image.channels != 4) {
        remedy = "use 1, 2 or 4 channels, and pad three to four";
    } else if (image.channel_bytes > sizeof(float)) {
        remedy = "convert it to floats, or to integers of 32 bits at most";
    } else if (image.normalized && (is_real || image.channel_bytes > 2)) {
        remedy = "only integers of 8 or 16 bits can be normalized";
    }
    if (remedy != nullptr) {
        throw Mismatch(
            fmt::format("no device has images of {}; {}", image.describe_format(), remedy));
    }
}

} // namespace

std::string Image::describe_format() const {
    const char* integers = category == Category::signed_integer ? "integers" : "unsigned integers";
    return fmt::format("{} channel{} of {}{}-bit {}", channels, channels == 1 ? "" : "s",
                       normalized ? "normalized " : "", 8 * channel_bytes,
                       category == Category::real ? "reals" : integers);
}

std::string_view image_type_in(std::string_view type_name) {
    // Some drivers put the access qualifier before it.
    const auto* type = std::ranges::find_if(
        image_types, [&](const ImageType& own) { return type_name.ends_with(own.name); });
    return type == image_types.end() ? std::string_view() : type->name;
}

Image image_for(const detail::ArrayArgument& array, const Parameter& parameter) {
    const ImageType& type = *std::ranges::find(image_types, parameter.type_name, &ImageType::name);
    const detail::Arrangement& given = arrangement_of(array);
    if (given.image_dimensions != type.dimensions) {
        throw Mismatch(
            fmt::format("it needs an image of {} dimensions; pass {}(image(x, {}, channels))",
                        type.dimensions, parameter.is_const ? "in" : "out", type.sizes));
    }
    Image image{.dimensions = type.dimensions,
                .is_layered = type.is_layered,
                .size = given.image_size,
                .channels = given.channels,
                .normalized = given.normalized};
    set_format(image, array.element);
    std::uint64_t bytes = image.channels * image.channel_bytes;
    for (const std::uint64_t side : image.size) {
        bytes = product_up_to(bytes, side, far);
    }
    if (bytes == 0 || bytes != bytes_of(array)) {
        throw Mismatch(fmt::format("an image of {} pixels with {} {}",
                                   fmt::join(std::span(image.size).first(image.dimensions), " x "),
                                   image.describe_format(),
                                   bytes == 0 ? "is empty, which no device allows"
                                              : fmt::format("takes {} bytes, and it was given {}; "
                                                            "correct its size or its channels",
                                                            bytes, bytes_of(array))));
    }
    if (parameter.is_write_only &&
        (array.mode == detail::Mode::in || array.mode == detail::Mode::whole)) {
        throw Mismatch(
            "the kernel writes it, but it was passed as read-only; pass out(image(...))");
    }
    return image;
}

} // namespace clsched::work
