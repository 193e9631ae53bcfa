int searched(void) { return 3 * get_global_id(0); }
