# Programs link it for its controls, and the ICD loader then finds the same copy as a layer.
add_library(clsched_virtual_gpu SHARED
  command_calls.cpp execution.cpp image_calls.cpp layer.cpp machine.cpp platform_calls.cpp
  program_calls.cpp transfer_calls.cpp)
target_include_directories(clsched_virtual_gpu PUBLIC . PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(clsched_virtual_gpu PRIVATE Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(clsched_virtual_gpu PROPERTIES UNITY_BUILD ON)

# The CUDA toolkit puts a loader without layers ahead of the system's.
find_file(CLSCHED_LAYERED_LOADER libOpenCL.so.1
  PATHS "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}" /usr/lib64 NO_DEFAULT_PATH)
