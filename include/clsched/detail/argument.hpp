#pragma once

// What the templates of arguments.hpp hand to the compiled library. Not for use by applications.

#include <clsched/detail/element.hpp>
#include <clsched/sampler.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace clsched::detail {

struct Reducer {
    Reducer() = default;
    Reducer(const Reducer&) = delete;
    Reducer& operator=(const Reducer&) = delete;
    virtual ~Reducer() = default;

    [[nodiscard]] virtual const void* identity() const = 0;
    /// `partial` need not be aligned.
    virtual void combine(void* total, const std::byte* partial, std::size_t count) = 0;
    /// None of the application's code runs in it, so any thread may call it or destroy it.
    [[nodiscard]] virtual bool is_standard() const { return false; }
};

/// A job gives each `bare` array another mode as it is submitted.
enum class Mode : std::uint8_t { in, out, inout, whole, reduction, scratch, shared, append, bare };

struct DataObject;

/// The offsets of ragged rows. They never fall.
using RowOffsets = std::vector<std::uint64_t>;

/// What few arrays have, and so is kept apart. Positions are in elements.
struct Arrangement {
    std::uint64_t shift = 0;
    /// A shift the other way: the first slices would start this far before the array.
    std::uint64_t skip = 0;
    std::uint64_t planes = 1;
    /// Zero if the planes are equal parts of the array.
    std::uint64_t pitch = 0;
    std::shared_ptr<const RowOffsets> rows;
    /// The array ends within the last plane, as it does for a grid-stride loop.
    bool has_short_plane = false;

    /// The `data` of an append's counter. A counter has its own.
    const void* counter = nullptr;

    /// Zero unless it is an image.
    unsigned image_dimensions = 0;
    std::array<std::uint64_t, 3> image_size{};
    std::uint64_t channels = 0;
    bool normalized = false;
};

struct ArrayArgument {
    Mode mode = Mode::in;
    Element element;
    /// Null for scratch, which its `owner` identifies.
    void* data = nullptr;
    std::uint64_t count = 0;
    /// Elements for each index or work-group; 0 shares `count` out evenly.
    std::uint64_t stride = 0;
    bool per_group = false;
    /// It is bare, and const.
    bool is_read_only = false;
    /// `data` is a `cl_mem`, in which it starts at `origin`. Its job adopts that.
    bool is_foreign = false;
    /// Its mode and its modifiers come from the analysis of its kernel.
    bool is_inferred = false;
    /// That has shown each write to take whole, aligned pieces of this many bytes. Zero if not.
    std::uint8_t written_piece = 0;
    std::uint64_t halo_before = 0;
    std::uint64_t halo_after = 0;
    std::shared_ptr<const void> owner;
    std::shared_ptr<Reducer> reducer;
    /// Set for a `Buffer`, with the byte of it that `data` points to.
    DataObject* object = nullptr;
    std::uint64_t origin = 0;
    /// The length of its last axis, if it is known to have several.
    std::uint64_t row = 0;
    /// Null for the default.
    std::shared_ptr<const Arrangement> arrangement;
};

/// Gives the array an arrangement of its own, to be changed.
inline Arrangement& rearrange(ArrayArgument& array) {
    const auto own =
        std::make_shared<Arrangement>(array.arrangement ? *array.arrangement : Arrangement{});
    array.arrangement = own;
    return *own;
}

struct LocalArgument {
    Element element;
    std::uint64_t count = 0;
};

struct RecordArgument {
    std::string bytes;
    Element element;
};

using Argument = std::variant<std::int64_t, std::uint64_t, double, RecordArgument, LocalArgument,
                              ArrayArgument, Sampler>;

} // namespace clsched::detail
