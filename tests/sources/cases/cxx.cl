// options: -cl-std=CLC++
// optional: it needs C++ for OpenCL
namespace maths {
template <class T> T twice(T value) { return value + value; }
struct Place {
    int id = get_global_id(0);
    int operator()() const { return id + get_num_groups(0); }
};
}

kernel void templates(global int* y) {
    const maths::Place place;
    auto& own = y[place.id];
    own = maths::twice(own) + place();
}
