#pragma once

// Random regions over random ranges, against one plain launch of the same kernel.

#include "support/common.hpp"
#include "support/plain_launch.hpp"

#include <random>
#include <sstream>

namespace test {

class RandomRegions {
public:
    /// Each index hashes all that it may read of `x`, and folds that into all that it owns of `y`,
    /// into one byte of `z`, and sometimes into a list.
    static constexpr const char* source = R"(
        typedef struct { uint planes, pitch, length, shift, stride, per_group, before, after; } Map;
        uint start(Map map, global const uint* rows, uint count, int block) {
            return clamp((int)map.shift + (int)map.stride * (rows ? (int)rows[clamp(block, 0, (int)count)] : block),
                         0, (int)map.length);
        }
        kernel void fold(uint axis, uint keep, uint blocks, Map from, global const uint* x_rows,
                         global const uint* x, Map to, global const uint* y_rows, global uint* y,
                         uint spread, global uchar* z, global uint* list, global uint* count) {
            // PoCL 7.1 cannot link a call of get_global_offset with a variable.
            uint offsets[] = {get_global_offset(0), get_global_offset(1), get_global_offset(2)};
            uint other = 0, others = 1;
            for (uint d = 0; d < 3; ++d) {
                if (d != axis) {
                    other = other * get_global_size(d) + get_global_id(d) - offsets[d];
                    others *= get_global_size(d);
                }
            }
            uint index = get_global_id(axis), group = get_group_id(axis), hash = index;
            int block = from.per_group ? group : index;
            uint end = start(from, x_rows, blocks, block + 1 + from.after);
            for (uint plane = 0; x && plane < from.planes; ++plane) {
                for (uint i = start(from, x_rows, blocks, block - from.before); i < end; ++i) {
                    hash = hash * 31 + x[plane * from.pitch + i];
                }
            }
            if (other == 0 && z) {
                z[index * 7919 % spread] = z[index * 7919 % spread] * 3 + hash;
            }
            if (other == 0 && list && hash % 3 == 0) {
                list[atomic_inc(count)] = hash;
            }
            block = to.per_group ? group : index;
            end = to.per_group && get_local_id(axis) > 0 ? 0 : start(to, y_rows, blocks, block + 1);
            for (uint plane = 0; plane < to.planes; ++plane) {
                for (uint i = start(to, y_rows, blocks, block) + other; i < end; i += others) {
                    y[plane * to.pitch + i] = (keep ? y[plane * to.pitch + i] * 3 : 0) + hash + i;
                }
            }
        })";

    /// Also makes the reference, so that faults may be injected afterwards.
    RandomRegions(std::mt19937& random, const Plain& plain) : random_(random) {
        dimensions_ = 1 + pick(3);
        axis_ = pick(dimensions_);
        group_.at(axis_) = pick(2) == 0 ? 4 : 1;
        for (unsigned d = 0; d < dimensions_; ++d) {
            size_.at(d) = d == axis_ ? group_.at(d) * (1 + pick(300)) : 1 + pick(3);
        }
        offset_.at(axis_) = pick(5) == 0 ? pick(9) : 0;
        blocks_ = offset_.at(axis_) + size_.at(axis_);
        x_ = random_array(true);
        y_ = random_array(false);
        keeps_ = pick(2);
        z_.resize(pick(3) == 0 ? blocks_ + pick(50) : 0, 7);
        list_.resize(pick(3) == 0 ? blocks_ + first_count : 0, 9);
        about_ << dimensions_ << " dimensions, axis " << axis_ << " of " << size_.at(axis_)
               << ", keeps " << keeps_ << ", shared " << z_.size() << ", list " << list_.size();
        run_plainly(plain);
    }

    /// Whether the kernel would leave its arrays if it ran on spoilt data.
    [[nodiscard]] bool indexes_by_data() const {
        return !x_.rows.empty() || !y_.rows.empty() || !list_.empty();
    }

    /// Throws what the job does.
    testing::AssertionResult run(clsched::Scheduler& scheduler, const clsched::Kernel& fold) {
        Numbers y = y_.values;
        std::vector<std::uint8_t> z = z_;
        Numbers list = list_;
        Numbers count{first_count};
        const bool whole = pick(8) == 0;
        const auto call = [&](auto& x_in, auto& y_in, auto& z_in, auto& list_in, auto& count_in) {
            const auto with = [&](const auto& output) {
                return fold(axis_, keeps_, blocks_, x_.map, clsched::whole(x_.rows),
                            arranged(clsched::in(x_in), x_).halo(x_.map.before, x_.map.after),
                            y_.map, clsched::whole(y_.rows), arranged(output, y_), z_.size(),
                            clsched::shared(z_in), clsched::append(list_in, count_in),
                            clsched::counter(count_in));
            };
            const clsched::Task task =
                keeps_ != 0 ? with(clsched::inout(y_in)) : with(clsched::out(y_in));
            (whole ? scheduler.submit(range(), task) : scheduler.parallel_for(range(), task))
                .wait();
        };
        const unsigned home = pick(3);
        if (home == 0) {
            auto x = scheduler.buffer(x_.values);
            auto buffer = scheduler.buffer(y);
            pick(4) == 0 ? in_buffers(scheduler, z, list, count,
                                      [&](auto&... own) { call(x, buffer, own...); })
                         : call(x, buffer, z, list, count);
            buffer.read(y);
        } else if (home == 1) {
            auto pinned = scheduler.pinned<std::uint32_t>(y.size());
            std::ranges::copy(y, pinned.begin());
            call(x_.values, pinned, z, list, count);
            std::ranges::copy(pinned, y.begin());
        } else {
            call(x_.values, y, z, list, count);
        }
        std::ranges::sort(list);
        const bool has_list = list == ideal_list_ && count == ideal_count_;
        return testing::AssertionResult(y == ideal_y_ && z == ideal_z_ && has_list)
               << "right: y " << (y == ideal_y_) << ", z " << (z == ideal_z_) << ", list "
               << has_list << "; " << about_.str() << ", home " << home << ", whole " << whole;
    }

private:
    using Sides = std::array<std::uint32_t, 3>;

    struct Map {
        std::uint32_t planes, pitch, length, shift, stride, per_group, before, after;
    };

    struct Array {
        Map map{};
        bool gives_pitch = false;
        Numbers rows;
        Numbers values;
    };

    static constexpr std::uint32_t first_count = 2;

    std::uint32_t pick(std::size_t choices) {
        return static_cast<std::uint32_t>(random_() % choices);
    }

    Array random_array(bool is_input) {
        Array array;
        Map& map = array.map;
        map.planes = std::array{1U, 1U, 3U, 40U}.at(pick(4));
        map.shift = pick(3) == 0 ? pick(70) : 0;
        map.stride = pick(8) == 0 ? 1 + pick(map.planes > 3 ? 10 : 400) : 1 + pick(3);
        map.per_group = offset_.at(axis_) == 0 && pick(5) == 0 ? 1 : 0;
        map.before = is_input ? pick(3) : 0;
        map.after = is_input ? pick(3) : 0;
        std::uint32_t strides = map.per_group != 0 ? blocks_ / group_.at(axis_) : blocks_;
        if (pick(4) == 0) {
            array.rows = {pick(3)};
            while (array.rows.size() <= blocks_) {
                array.rows.push_back(array.rows.back() + (pick(40) == 0 ? pick(60) : pick(3)));
            }
            strides = array.rows.back();
        }
        map.length = map.shift + std::max(strides * map.stride, 1U) + (pick(3) == 0 ? pick(9) : 0);
        array.gives_pitch = pick(2) == 0;
        map.pitch = map.length + (array.gives_pitch ? pick(20) : 0);
        array.values.resize(((map.planes - 1) * map.pitch) + map.length);
        std::ranges::generate(array.values, std::ref(random_));
        about_ << map.planes << " planes of " << map.length << " at " << map.pitch << ", shift "
               << map.shift << ", stride " << map.stride << ", per group " << map.per_group
               << ", rows " << !array.rows.empty() << "; ";
        return array;
    }

    template <class View>
    static View arranged(View view, const Array& array) {
        const Map& map = array.map;
        view = map.per_group != 0 ? view.per_group(map.stride) : view.stride(map.stride);
        view = array.gives_pitch ? view.planes(map.planes, map.pitch) : view.planes(map.planes);
        return (array.rows.empty() ? view : view.rows(array.rows)).shift(map.shift);
    }

    static void in_buffers(clsched::Scheduler& scheduler, std::vector<std::uint8_t>& z,
                           Numbers& list, Numbers& count, const auto& call) {
        auto first = scheduler.buffer(z);
        auto second = scheduler.buffer(list);
        auto third = scheduler.buffer(count);
        call(first, second, third);
        first.read(z);
        second.read(list);
        third.read(count);
    }

    [[nodiscard]] clsched::Range range() const {
        using clsched::Range;
        const std::array ranges{Range{size_[0]}, Range{size_[0], size_[1]},
                                Range{size_[0], size_[1], size_[2]}};
        return ranges.at(dimensions_ - 1)
            .local(group_[0], group_[1], group_[2])
            .offset(offset_[0], offset_[1], offset_[2])
            .split(axis_);
    }

    void run_plainly(const Plain& plain) {
        cl::Kernel kernel(plain.program, "fold");
        std::vector<cl::Buffer> buffers;
        cl_uint position = 0;
        const auto set = [&]<class T>(T& argument) {
            if constexpr (std::ranges::range<T>) {
                buffers.push_back(argument.empty() ? cl::Buffer() : plain.upload(argument));
                kernel.setArg(position++, buffers.back());
            } else {
                kernel.setArg(position++, argument);
            }
        };
        const auto set_all = [&](auto&&... arguments) { (set(arguments), ...); };
        set_all(axis_, keeps_, blocks_, x_.map, x_.rows, x_.values, y_.map, y_.rows,
                ideal_y_ = y_.values, static_cast<cl_uint>(z_.size()), ideal_z_ = z_,
                ideal_list_ = list_, ideal_count_);
        const auto three = [](const Sides& own) { return cl::NDRange(own[0], own[1], own[2]); };
        launch_and_wait(plain.queue, kernel, three(offset_), three(size_), three(group_));
        const auto take = [&](std::size_t buffer, auto& values) {
            if (!values.empty()) {
                plain.download(buffers[buffer], values);
            }
        };
        take(3, ideal_y_);
        take(4, ideal_z_);
        take(5, ideal_list_);
        take(6, ideal_count_);
        std::ranges::sort(ideal_list_);
    }

    std::mt19937& random_;
    std::ostringstream about_;
    std::uint32_t dimensions_ = 1;
    std::uint32_t axis_ = 0;
    std::uint32_t blocks_ = 0;
    std::uint32_t keeps_ = 0;
    Sides size_{1, 1, 1};
    Sides group_{1, 1, 1};
    Sides offset_{};
    Array x_;
    Array y_;
    std::vector<std::uint8_t> z_;
    Numbers list_;

    Numbers ideal_y_;
    std::vector<std::uint8_t> ideal_z_;
    Numbers ideal_list_;
    Numbers ideal_count_{first_count};
};

} // namespace test
