#pragma once

#include <string_view>

namespace soundness {

/// As much of OpenCL C as the kernels use. Their pointers are not real: `reach` reports each
/// access, and is given the memory for it.
inline constexpr std::string_view host_prelude = R"(
#include <setjmp.h>
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong, size_t;
typedef struct { int x, y; } int2;
typedef struct { int x, y, z; } int3;
typedef struct { int x, y, z, w; } int4;
#define kernel
#define global
#define constant static const
#define GROUP(x, y, z)

enum { READ, WRITE, VOLATILE_READ, VOLATILE_WRITE, OTHER, ADD, MIN, UMIN, MAX, UMAX, AND, OR, XOR };
typedef void* (*Report)(void* context, const long* item, ulong address, ulong size, int touch);
static Report report;
static void* context;
static jmp_buf discard;
static long item[3], ticks;
static const long *sizes, *groups, *offsets;
static uint dimensions;
static int is_used;

static void need(int holds) { if (!holds) longjmp(discard, 1); }
static void* reach(const void* p, ulong size, int touch) {
  void* real = report(context, item, (ulong)p, size, touch);
  need(real != 0);
  return real;
}
#define REACH(p, touch) ({ __auto_type p_ = (p); (__typeof__(p_))reach(p_, sizeof *p_, touch); })
#define LOAD(p) (*REACH(p, READ))
#define STORE(p, value) ({ __auto_type v_ = (value); *REACH(p, WRITE) = v_; })
#define LOAD_VOLATILE(p) (*REACH(p, VOLATILE_READ))
#define STORE_VOLATILE(p, value) (*REACH(p, VOLATILE_WRITE) = (value))
#define USED(atomic) ({ is_used = 1; int old_ = (atomic); is_used = 0; old_; })
#define DIVISOR(x) ({ __auto_type d_ = (x); need(d_ != 0 && (long)d_ != -1); d_; })
#define keep(value)
#define TICK need(++ticks < 20000)

static size_t get_global_id(uint d) { return item[d] + offsets[d]; }
static size_t get_local_id(uint d) { return item[d] % groups[d]; }
static size_t get_group_id(uint d) { return item[d] / groups[d]; }
static size_t get_global_size(uint d) { return sizes[d]; }
static size_t get_local_size(uint d) { return groups[d]; }
static size_t get_num_groups(uint d) { return sizes[d] / groups[d]; }
static size_t get_global_offset(uint d) { return offsets[d]; }
static uint get_work_dim(void) { return dimensions; }

#define min(a, b) ({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b) ({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? b_ : a_; })
#define clamp(x, low, high) ({ __auto_type x_ = (x); __auto_type l_ = (low); \
  __auto_type h_ = (high); need(l_ <= h_); x_ < l_ ? l_ : x_ > h_ ? h_ : x_; })
#define abs absolute
static uint absolute(int x) { return x < 0 ? -x : x; }
static int mul24(int a, int b) {
  need(a >= -0x800000 && a < 0x800000 && b >= -0x800000 && b < 0x800000);
  return a * b;
}
static int mad24(int a, int b, int c) { return mul24(a, b) + c; }
#define convert_int(x) ((int)(x))
#define convert_long(x) ((long)(x))
#define convert_uchar(x) ((uchar)(x))
static uchar convert_uchar_sat(int x) { return x < 0 ? 0 : x > 255 ? 255 : x; }

#define VECTOR(n) \
  static int##n vload##n(size_t at, const int* p) { return LOAD((const int##n*)p + at); } \
  static void vstore##n(int##n value, size_t at, int* p) { STORE((int##n*)p + at, value); }
VECTOR(2) VECTOR(3) VECTOR(4)

static int2 PAIR(int x, int y) { return (int2){x, y}; }
static int2 SWAP2(int2 v) { return PAIR(v.y, v.x); }
static int2 ADD2(int2 v, int2 w) { return PAIR(v.x + w.x, v.y + w.y); }
static int2 LESS2(int2 v, int2 w) { return PAIR(-(v.x < w.x), -(v.y < w.y)); }
static int2 MIN2(int2 v, int scalar) { return PAIR(min(v.x, scalar), min(v.y, scalar)); }
static void COPY_IN(const int* p, int count, int stride) {
  for (int i = 0; i < count; ++i) reach(p + i * stride, 4, READ);
}
static void COPY_OUT(int* p, int count) { reach(p, 4 * count, WRITE); }
static void STORE_HALVES(size_t at, int* p) { reach(p + at, 4, WRITE); }
static void STORE_PADDED_HALVES(size_t at, int* p) { reach(p + 2 * at, 6, WRITE); }

#define ATOMIC(p, touch, next) ({ __auto_type at_ = REACH(p, is_used ? OTHER : touch); \
  __auto_type old = *at_; *at_ = (next); old; })
#define IS_SIGNED(value) ((__typeof__(value))-1 < 0)
#define atomic_add(p, value) ATOMIC(p, ADD, old + (value))
#define atomic_sub(p, value) ATOMIC(p, ADD, old - (value))
#define atomic_inc(p) atomic_add(p, 1)
#define atomic_dec(p) atomic_sub(p, 1)
#define atomic_min(p, value) ATOMIC(p, IS_SIGNED(value) ? MIN : UMIN, min(old, value))
#define atomic_max(p, value) ATOMIC(p, IS_SIGNED(value) ? MAX : UMAX, max(old, value))
#define atomic_and(p, value) ATOMIC(p, AND, old & (value))
#define atomic_or(p, value) ATOMIC(p, OR, old | (value))
#define atomic_xor(p, value) ATOMIC(p, XOR, old ^ (value))
#define atomic_xchg(p, value) ATOMIC(p, OTHER, value)
#define atomic_cmpxchg(p, expected, value) ATOMIC(p, OTHER, old == (expected) ? (value) : old)

typedef struct { int n, m, count, k; uint u; long big; int2 shape; } Scalars;
typedef void (*Kernel)(ulong, ulong, ulong, ulong, ulong, ulong, int, int, int, int, uint, long, int2);

/* `grid` is the sizes, the work-group, the offsets and the number of dimensions. */
int run(Kernel function, const long* grid, const ulong* p, const Scalars* s, Report to, void* own) {
  report = to, context = own, ticks = 0, is_used = 0;
  sizes = grid, groups = grid + 3, offsets = grid + 6, dimensions = grid[9];
  if (setjmp(discard)) return 0;
  for (item[2] = 0; item[2] < sizes[2]; ++item[2])
    for (item[1] = 0; item[1] < sizes[1]; ++item[1])
      for (item[0] = 0; item[0] < sizes[0]; ++item[0])
        function(p[0], p[1], p[2], p[3], p[4], p[5], s->n, s->m, s->count, s->k, s->u, s->big, s->shape);
  return 1;
}
)";

} // namespace soundness
