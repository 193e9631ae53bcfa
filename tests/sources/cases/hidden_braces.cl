// Local variables that no brace of their own file surrounds.
#define FOR(i, n) for (int i = 0; i < n; ++i) {

kernel void included(global int* y) {
#include "inc/body.h"
}

kernel void looped(global int* y) {
    FOR(i, 3) y[get_global_id(0)] += i; }
    int twice = y[get_global_id(0)];
    twice *= 2;
    y[get_global_id(0)] = twice;
}
