int sum = 0;
for (int j = 0; j < 4; ++j) sum += j * get_group_id(0);
y[get_global_id(0)] += sum;
