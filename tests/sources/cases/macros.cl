// options: -DNAME=from_options -Dfirst=7 -Dword=1 -Dstart=2
#define ID get_global_id(0)
#define QUERY(what) get_##what(0)
#define ENTRY __kernel void
#define ARRAY(name) __global int* restrict name
#define JOIN(a, b) JOIN_NOW(a, b)
#define JOIN_NOW(a, b) a##b

ENTRY NAME(ARRAY(y)) { y[ID] += first + word + start; }
ENTRY JOIN(pas, ted)(ARRAY(y)) { y[QUERY(global_id)] += QUERY(group_id) + QUERY(global_size); }

#define TYPED(T) kernel void JOIN(add_, T)(global T* const y) { y[ID] += (T)__LINE__; }
TYPED(int)
TYPED(uint)

#if 0
kernel void chosen(global float* y, int never) {
#else
kernel void chosen(global int* y) {
#endif
    y[ID] += __LINE__; // kernel void in_a_comment(global int* y) {
}

kernel void spl\
iced(global int y[]) { y[ID] += sizeof("kernel void k(local int* y) {"); }
