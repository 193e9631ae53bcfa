function(add_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE clsched::clsched clsched_kernels ${ARGN})
  add_test(NAME example.${name} COMMAND ${name} ${${name}_arguments})
  set_tests_properties(example.${name} PROPERTIES TIMEOUT 240 LABELS examples)
endfunction()

add_example(saxpy)
add_example(batch_to_files)
add_example(pulses)
add_example(overlap)
add_example(heat3d)
add_example(conjugate_gradients)

# Older releases of Boost do not know that Clang has standard coroutines.
add_library(asio_coroutines INTERFACE)
target_link_libraries(asio_coroutines INTERFACE Boost::headers)
target_compile_definitions(asio_coroutines INTERFACE
  BOOST_ASIO_HAS_CO_AWAIT=1 BOOST_ASIO_HAS_STD_COROUTINE=1)
add_example(key_search asio_coroutines)

add_test(NAME example.key_search.WithNoOpenCl COMMAND key_search)
set_tests_properties(example.key_search.WithNoOpenCl PROPERTIES TIMEOUT 240 LABELS examples
  ENVIRONMENT "OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/no-drivers;OCL_ICD_FILENAMES="
  PASS_REGULAR_EXPRESSION "%\n  host threads: [0-9]+ items\nthe key is 20000003")

# These are built where their libraries are found.
find_package(PNG)
if(PNG_FOUND)
  add_example(mandelbrot fmt::fmt PNG::PNG)
  set(sharpen_arguments "${PROJECT_SOURCE_DIR}/docs/images/timeline.png" sharp.png)
  add_example(sharpen PNG::PNG)
endif()

find_path(VKFFT_INCLUDE_DIR vkFFT.h PATH_SUFFIXES VkFFT vkFFT)
if(VKFFT_INCLUDE_DIR)
  add_library(fft_plan STATIC fft_plan.cpp)
  target_include_directories(fft_plan PUBLIC .)
  target_include_directories(fft_plan SYSTEM PRIVATE "${VKFFT_INCLUDE_DIR}")
  target_compile_definitions(fft_plan PRIVATE VKFFT_BACKEND=3 CL_TARGET_OPENCL_VERSION=120)
  # It only generates kernels, and takes a minute to optimise.
  target_compile_options(fft_plan PRIVATE -O0)
  target_link_libraries(fft_plan PUBLIC OpenCL::OpenCL)
  add_example(batched_fft fft_plan)
  set_tests_properties(example.batched_fft PROPERTIES
    PASS_REGULAR_EXPRESSION "bin 13 is -13342\\.[56][0-9] \\+ 12318\\.[56][0-9]i\nall 4096 transforms match")
endif()

find_path(CLBLAST_INCLUDE_DIR clblast.h)
find_library(CLBLAST_LIBRARY clblast)
if(CLBLAST_INCLUDE_DIR AND CLBLAST_LIBRARY)
  add_example(tiled_gemm "${CLBLAST_LIBRARY}" OpenCL::OpenCL)
  target_include_directories(tiled_gemm SYSTEM PRIVATE "${CLBLAST_INCLUDE_DIR}")
endif()
