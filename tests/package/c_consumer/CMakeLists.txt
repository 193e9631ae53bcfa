cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

find_package(clsched REQUIRED)
add_executable(consumer app.c)
target_link_libraries(consumer PRIVATE clsched::clsched)
