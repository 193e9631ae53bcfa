find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

function(add_suite name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE .)
  target_link_libraries(${name}_tests PRIVATE GTest::gtest ${ARGN})
  # The tests spend their time in the library and in drivers, and the compiler spends its in them.
  target_compile_options(${name}_tests PRIVATE -O0)
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 240 LABELS ${name})
endfunction()

# No OpenCL; the machine's real devices; the virtual GPUs.
add_suite(unit clsched_objects clsched_simulation GTest::gtest_main)
add_suite(devices clsched::clsched clsched_kernels OpenCL::OpenCL)
add_suite(virtual clsched::clsched clsched_kernels clsched_virtual_gpu OpenCL::OpenCL)
