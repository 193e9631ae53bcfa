# Programs link it for its controls, and the ICD loader then finds the same copy as a layer.
add_library(clsched_virtual_gpu SHARED
  command_calls.cpp execution.cpp layer.cpp machine.cpp platform_calls.cpp program_calls.cpp)
target_include_directories(clsched_virtual_gpu PUBLIC . PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(clsched_virtual_gpu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(clsched_virtual_gpu PROPERTIES UNITY_BUILD ON)

# The CUDA toolkit puts a loader without layers ahead of the system's. DT_RPATH outranks it.
set(system_libraries "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
if(EXISTS "${system_libraries}/libOpenCL.so.1")
  target_link_options(clsched_virtual_gpu INTERFACE
    "LINKER:--disable-new-dtags,-rpath,${system_libraries}")
endif()
