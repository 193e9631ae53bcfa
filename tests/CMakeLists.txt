enable_language(C)
find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# CTest reads this file itself, so every test inherits the variables.
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/assertions.cmake" "set(ENV{CLSCHED_ASSERTIONS} 1)
  set(ENV{CLSCHED_CACHE} [=[${PROJECT_BINARY_DIR}/analyses]=])\n")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/assertions.cmake")

function(add_suite name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_include_directories(${name}_tests PRIVATE .)
  target_compile_definitions(${name}_tests PRIVATE
    CL_TARGET_OPENCL_VERSION=120 CL_HPP_ENABLE_EXCEPTIONS)
  target_link_libraries(${name}_tests PRIVATE GTest::gtest ${ARGN})
  # The tests spend their time in the library and in drivers, and the compiler spends its in them.
  target_compile_options(${name}_tests PRIVATE -O0)
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 240 LABELS ${name})
endfunction()

# No OpenCL; the device layer's classes; the machine's real devices; the virtual GPUs; those on a
# host that runs short.
add_suite(unit clsched_objects clsched_simulation GTest::gtest_main)
add_suite(execution clsched_objects clsched_kernels GTest::gtest_main)
add_suite(devices clsched::clsched clsched_kernels asio_coroutines OpenCL::OpenCL)
add_suite(virtual clsched::clsched clsched_kernels clsched_virtual_gpu clsched_report
  nlohmann_json::nlohmann_json OpenCL::OpenCL)
add_suite(shortages clsched::clsched clsched_kernels clsched_virtual_gpu ${CMAKE_DL_LIBS})
target_sources(shortages_tests PRIVATE virtual/main.cpp)
# The tests of scheduling once more, on AMD's and NVIDIA's characters side by side. Those left out
# need a card that refuses what does not fit, or memory that is pinned for every device.
set(mixed Jobs.* Pipeline.* Buffers.* DeviceMemory.* Failures.* Losses.* Streams.* RandomPrograms.* Chaos.*
  Regions.RandomOnesGive*)
list(JOIN mixed : mixed)
gtest_discover_tests(virtual_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX Mixed
  TEST_FILTER "${mixed}-*LessMemoryThanItClaims*:*TaskThatDoesNotFit*:*FailedDownloadIntoPinned*"
  PROPERTIES TIMEOUT 240 LABELS mixed ENVIRONMENT MIXED_VENDORS=1)
# And those of brief work, as on a host with cores to spare.
gtest_discover_tests(virtual_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX Spinning
  TEST_FILTER ShortPath.*:Bursts.*:RandomPrograms.*
  PROPERTIES TIMEOUT 240 LABELS virtual ENVIRONMENT PRETEND_CORES=8)
if(CLSCHED_LAYERED_LOADER)
  # DT_RPATH, unlike DT_RUNPATH, outranks LD_LIBRARY_PATH.
  cmake_path(GET CLSCHED_LAYERED_LOADER PARENT_PATH loader_folder)
  foreach(suite IN ITEMS virtual_tests shortages_tests)
    target_link_options(${suite} PRIVATE "LINKER:--disable-new-dtags,-rpath,${loader_folder}")
  endforeach()
endif()

add_subdirectory(c)
add_subdirectory(sources)
add_subdirectory(cardless)
if(TARGET clsched-analyser)
  add_subdirectory(soundness)
endif()

add_executable(static_scheduler lifetime/static_scheduler.cpp)
target_link_libraries(static_scheduler PRIVATE clsched::clsched clsched_kernels)
add_test(NAME Lifetime.ASchedulerMayBeStatic COMMAND static_scheduler)
set_tests_properties(Lifetime.ASchedulerMayBeStatic PROPERTIES TIMEOUT 240 LABELS devices
  ENVIRONMENT "POCL_DEVICES=pthread pthread")

function(add_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 LABELS scripts
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};CMAKE=${CMAKE_COMMAND}")
endfunction()

set(ways find_package pkg-config c FetchContent pip)
if(BUILD_SHARED_LIBS)
  list(APPEND ways symbols ctypes deb)
  # The stored description is of this architecture.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(APPEND ways abi)
  endif()
endif()
foreach(way IN LISTS ways)
  add_script_test(Package.${way}
    "${CMAKE_CURRENT_SOURCE_DIR}/package/check" ${way} "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
endforeach()
# The two longest start first.
set_tests_properties(Package.FetchContent Package.pip PROPERTIES COST 100)
set_tests_properties(Package.pip PROPERTIES FIXTURES_SETUP python)
add_test(NAME Python.Suite COMMAND "${PROJECT_BINARY_DIR}/venv/bin/python" -m pytest --quiet
  -p no:cacheprovider "${PROJECT_SOURCE_DIR}/python/tests")
set_tests_properties(Python.Suite PROPERTIES TIMEOUT 600 LABELS python FIXTURES_REQUIRED python)

add_script_test(Docs.EveryExampleCompiles "${CMAKE_CURRENT_SOURCE_DIR}/docs/check" "${PROJECT_SOURCE_DIR}")
add_script_test(Headers.AnOlderStandardGetsOneError
  "${CMAKE_CURRENT_SOURCE_DIR}/headers/check" "${PROJECT_SOURCE_DIR}")
add_script_test(Programs.DevicesAndExplainSayWhatTheyFind
  "${CMAKE_CURRENT_SOURCE_DIR}/cli/check" $<TARGET_FILE:clsched_cli>)
add_script_test(Programs.ReportReadsTracesAndRefusesOtherFiles
  "${CMAKE_CURRENT_SOURCE_DIR}/report/check" $<TARGET_FILE:clsched_cli> text)
add_script_test(Programs.TheTimelineWorksInABrowser
  "${CMAKE_CURRENT_SOURCE_DIR}/report/check" $<TARGET_FILE:clsched_cli> page)
set_tests_properties(Programs.TheTimelineWorksInABrowser PROPERTIES SKIP_RETURN_CODE 77)
add_script_test(Programs.TheBenchmarksRunAndCheckTheirResults
  $<TARGET_FILE:clsched-bench> --quick --json --only clsched --only declarations --only analysing --only planes --only images stream small compute memory-bound overlap fft resident balance growth
  everyday scaling intervals regions bare embedding)
