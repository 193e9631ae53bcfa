#pragma once

// What the templates of arguments.hpp hand to the compiled library. Not for use by applications.

#include <clsched/detail/element.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>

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

enum class Mode : std::uint8_t { in, out, inout, whole, reduction, scratch };

struct DataObject;

struct ArrayArgument {
    Mode mode = Mode::in;
    Element element;
    /// Null for scratch, which its `owner` identifies.
    void* data = nullptr;
    std::uint64_t count = 0;
    /// Elements for each index or work-group; 0 shares `count` out evenly.
    std::uint64_t stride = 0;
    bool per_group = false;
    std::uint64_t halo = 0;
    std::shared_ptr<const void> owner;
    std::shared_ptr<Reducer> reducer;
    /// Set for a `Buffer`, with the byte of it that `data` points to.
    DataObject* object = nullptr;
    std::uint64_t origin = 0;
    /// The length of its last axis, if it is known to have several.
    std::uint64_t row = 0;
};

struct LocalArgument {
    Element element;
    std::uint64_t count = 0;
};

struct RecordArgument {
    std::string bytes;
    Element element;
};

using Argument =
    std::variant<std::int64_t, std::uint64_t, double, RecordArgument, LocalArgument, ArrayArgument>;

} // namespace clsched::detail
