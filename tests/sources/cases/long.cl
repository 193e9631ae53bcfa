// Too long for an inliner, and ROCm's compiler aborts on a call of a kernel that stays a call.
#define STIR(v) v = (v ^ v >> 7) * 2654435761u + rotate(v, v & 15u) + (uint)(sin((float)(v & 1)) > 0.5f);
#define TEN(s) s s s s s s s s s s
#define BODY(y) uint v = y[get_global_id(0)]; TEN(TEN(STIR(v))) y[get_global_id(0)] = v;

kernel void written_out(global uint* y) { BODY(y) }

kernel void called(global uint* y) { BODY(y) }
kernel void caller(global uint* y) {
    y[get_global_id(0)] += 1;
#ifndef __AMDGPU__
    called(y);
#endif
}
