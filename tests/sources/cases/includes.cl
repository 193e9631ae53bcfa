// options: -I @/lib
#include "inc/once.h"
#include "inc/once.h"
#include "inc/../inc/guarded.h"
#include <searched.h>
#ifdef NEVER
#include "missing.h"
#endif

#define NAME first
#include "inc/template.h"
#undef NAME
#define NAME second
#include "inc/template.h"

kernel void all_of_them(global int* y) { y[get_global_id(0)] += once() + guarded() + searched(); }
