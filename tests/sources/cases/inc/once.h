#pragma once
#include "guarded.h"
int once(void) { return get_group_id(0); }
