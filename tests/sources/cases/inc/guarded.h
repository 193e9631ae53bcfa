#ifndef GUARDED_H
#define GUARDED_H
#include "once.h"
int guarded(void) { return get_global_size(0); }
#endif
