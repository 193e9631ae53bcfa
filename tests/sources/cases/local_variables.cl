#define REVERSE(y) \
    local int tile[32]; \
    tile[get_local_id(0)] = y[get_global_id(0)]; \
    barrier(CLK_LOCAL_MEM_FENCE); \
    y[get_global_id(0)] = tile[31 - get_local_id(0)] + get_group_id(0);

kernel void written_out(global int* y) { REVERSE(y) }

#define WHOLE(name) kernel void name(global int* y) { REVERSE(y) }
WHOLE(from_a_macro)
