#include "work/call_shape.hpp"

#include "support/tuning.hpp"
#include "work/access.hpp"
#include "work/data_object.hpp"
#include "work/source.hpp"

#include <boost/container/static_vector.hpp>

namespace clsched::work {
namespace {

using detail::Access;

class ShapeWriter {
public:
    explicit ShapeWriter(CallShape& shape) : shape_(shape) {}

    void put(auto... words) {
        const std::size_t start = shape_.size();
        shape_.resize(start + sizeof...(words), boost::container::default_init);
        std::uint64_t* next = shape_.data() + start;
        ((*next++ = static_cast<std::uint64_t>(words)), ...);
    }

    void add(const Range& range) {
        put(Access::dimensions(range), Access::split_axis(range), Access::padded(range));
        for (unsigned d = 0; d < 3; ++d) {
            put(Access::size(range).at(d), Access::local(range).at(d), Access::offset(range).at(d));
        }
    }

    void add(const detail::Element& element) {
        put(element.category, element.size, reinterpret_cast<std::uintptr_t>(element.fields.data()),
            element.fields.size(), element.is_exact, element.is_complete);
    }

    /// False if the call has no shape.
    bool add(const detail::ArrayArgument& array, std::size_t alignment) {
        const region::Region memory = identity_of(array);
        std::size_t same_as = arrays_.size();
        for (std::size_t i = arrays_.size(); i-- > 0;) {
            if (arrays_[i] != memory && arrays_[i].overlaps(memory)) {
                return false;
            }
            same_as = arrays_[i] == memory ? i : same_as;
        }
        if (arrays_.size() == tuning::most_arrays_remembered) {
            return false;
        }
        arrays_.push_back(memory);
        add(array.element);
        put(array.mode, array.count, array.stride, array.per_group, array.halo_before,
            array.halo_after, array.row, same_as, array.object != nullptr,
            alignment > 0 && array.origin % alignment != 0, array.arrangement != nullptr,
            (4U * array.written_piece) | (array.is_read_only ? 2U : 0U) |
                (array.is_inferred ? 1U : 0U));
        if (const detail::Arrangement* own = array.arrangement.get()) {
            // A remembered plan keeps its offsets alive, so their address stands for them.
            put(own->shift, own->skip, own->has_short_plane, own->planes, own->pitch,
                reinterpret_cast<std::uintptr_t>(own->rows.get()), own->image_dimensions,
                own->image_size[0], own->image_size[1], own->image_size[2], own->channels,
                own->normalized);
        }
        return array.mode != detail::Mode::append;
    }

private:
    CallShape& shape_;
    boost::container::static_vector<region::Region, tuning::most_arrays_remembered> arrays_;
};

} // namespace

std::optional<CallShape> shape_of(const Range& range, Steps steps, bool split) {
    std::optional<CallShape> shape(std::in_place);
    ShapeWriter writer(*shape);
    writer.put(split);
    writer.add(range);
    for (const detail::Step& step : steps) {
        writer.put(step.arguments.size(), step.range != nullptr, step.objection != nullptr);
        if (step.range) {
            writer.add(*step.range);
        }
        for (const detail::Argument& argument : step.arguments) {
            writer.put(argument.index());
            if (const auto* local = std::get_if<detail::LocalArgument>(&argument)) {
                writer.add(local->element);
                writer.put(local->count);
            } else if (const auto* sampler = std::get_if<Sampler>(&argument)) {
                writer.put(sampler->normalized, sampler->addressing, sampler->filter);
            } else if (const auto* array = std::get_if<detail::ArrayArgument>(&argument);
                       array != nullptr &&
                       !writer.add(*array, step.kernel->source->survey.alignment)) {
                shape.reset();
                return shape;
            }
        }
    }
    return shape;
}

} // namespace clsched::work
