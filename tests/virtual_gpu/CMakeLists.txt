# Programs link it for its controls, and the ICD loader then finds the same copy as a layer.
add_library(clsched_virtual_gpu SHARED
  command_calls.cpp execution.cpp layer.cpp machine.cpp platform_calls.cpp program_calls.cpp)
target_include_directories(clsched_virtual_gpu PUBLIC . PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(clsched_virtual_gpu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
