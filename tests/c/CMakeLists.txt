add_executable(capi_tests main.c arguments.c embedding.c functions.c jobs.c mistakes.c)
target_link_libraries(capi_tests PRIVATE clsched::clsched OpenCL::OpenCL)
target_compile_definitions(capi_tests PRIVATE CL_TARGET_OPENCL_VERSION=120
  KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl")
set_target_properties(capi_tests PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
foreach(group IN ITEMS Arguments Embedding Functions Jobs Mistakes)
  add_test(NAME C.${group} COMMAND capi_tests ${group})
  set_tests_properties(C.${group} PROPERTIES TIMEOUT 240 LABELS capi
    ENVIRONMENT "POCL_DEVICES=pthread pthread")
endforeach()

# Only so that the linter knows how to compile it.
add_library(c_consumer OBJECT EXCLUDE_FROM_ALL ../package/c_consumer/app.c)
target_link_libraries(c_consumer PRIVATE clsched::clsched)
set_target_properties(c_consumer PROPERTIES C_STANDARD 99)
