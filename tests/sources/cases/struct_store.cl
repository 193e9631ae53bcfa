// Mesa 22's rusticl crashes on these stores if the pointer has been moved as a pointer to bytes.
typedef struct { short low, high; } Cell;

kernel void edited(global Cell* y) {
    Cell cell = {0};
    cell.low = get_num_groups(0);
    if (get_global_id(0) == 0) *y = cell;
}

kernel void called(global Cell* y) {
    Cell cell = {0};
    cell.high = get_local_size(0);
    if (get_global_id(0) == 0) *y = cell;
}
kernel void caller(global Cell* y) { called(y); }
