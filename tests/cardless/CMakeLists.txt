# For scripts/cardless.
add_library(offline_device MODULE offline_device.cpp)
target_compile_definitions(offline_device PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(offline_device PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})

add_executable(dry_run dry_run.cpp)
target_link_libraries(dry_run PRIVATE clsched::clsched clsched_kernels)
