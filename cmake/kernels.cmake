# Makes cl_kernels/NAME.cl available as `kernels::NAME` from "kernels/NAME.hpp", so that installed
# programs need no files beside them.
file(GLOB kernel_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cl_kernels/*.cl")
foreach(kernel_file IN LISTS kernel_files)
  cmake_path(GET kernel_file STEM kernel_name)
  file(READ "${kernel_file}" kernel_text)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/kernels/${kernel_name}.hpp" @ONLY CONTENT
"#pragma once
namespace kernels {
inline constexpr const char* @kernel_name@ = R\"opencl(@kernel_text@)opencl\";
}
")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${kernel_file}")
endforeach()

add_library(clsched_kernels INTERFACE)
target_include_directories(clsched_kernels SYSTEM INTERFACE "${PROJECT_BINARY_DIR}/generated")
