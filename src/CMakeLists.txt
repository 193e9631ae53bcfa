# A wheel should need nothing of its machine but the OpenCL loader.
if(SKBUILD)
  set(dependencies fmt::fmt-header-only)
else()
  set(dependencies fmt::fmt)
endif()
set(formatting ${dependencies})
list(APPEND dependencies OpenCL::OpenCL Threads::Threads ${CMAKE_DL_LIBS})
if(WIN32)
  list(APPEND dependencies ws2_32)
endif()

add_library(clsched_settings INTERFACE)
target_compile_features(clsched_settings INTERFACE cxx_std_20)
target_include_directories(clsched_settings INTERFACE ../include)
target_link_libraries(clsched_settings INTERFACE Boost::headers ${dependencies})

include(../cmake/layers.cmake)
add_layer(support)
add_layer(region USES support)
add_layer(plan USES region)
add_layer(trace USES support)
add_layer(work USES plan)
add_layer(device USES work trace)
add_layer(summary)
add_layer(inference USES work summary)
add_layer(runtime USES device inference)
target_link_libraries(clsched_trace PRIVATE nlohmann_json::nlohmann_json)

# The programs and the tests link the objects themselves, since a shared library hides its internals.
add_library(clsched_objects INTERFACE)
target_link_libraries(clsched_objects INTERFACE clsched_settings)
target_sources(clsched_objects INTERFACE ${objects})
target_include_directories(clsched_objects INTERFACE .)

# A language binding sees the public headers, and one more.
add_library(clsched_embedding INTERFACE)
target_link_libraries(clsched_embedding INTERFACE clsched_settings)
target_sources(clsched_embedding INTERFACE ${objects})
offer_headers(clsched_embedding INTERFACE runtime/embedding.hpp)

# The C API is such a binding, inside the library.
add_layer(capi)
offer_headers(clsched_capi PRIVATE runtime/embedding.hpp)
if(BUILD_SHARED_LIBS AND PROJECT_IS_TOP_LEVEL AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  # `scripts/abi` reads the types from the library itself, also in a Release build.
  target_compile_options(clsched_capi PRIVATE -g)
endif()

add_library(clsched ${objects})
add_library(clsched::clsched ALIAS clsched)
target_compile_features(clsched PUBLIC cxx_std_20)
target_include_directories(clsched PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(clsched PRIVATE ${dependencies})
# What a C compiler leaves out when it links a program to the static library.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(REMOVE_DUPLICATES cxx_runtime)
set(cxx_runtime ${cxx_runtime} PARENT_SCOPE)
if(NOT BUILD_SHARED_LIBS)
  foreach(library IN LISTS cxx_runtime)
    target_link_libraries(clsched INTERFACE "$<$<LINK_LANGUAGE:C>:${library}>")
  endforeach()
endif()
set_target_properties(clsched PROPERTIES
  LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(analyser_folder "${PROJECT_BINARY_DIR}/bin")
  add_subdirectory(analyser)
  add_dependencies(clsched_inference clsched-analyser)
  # The library looks for the analyser along the loader's path. A static one has no folder of its
  # own, so it tells the program that it is linked into.
  target_link_options(clsched INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath,${analyser_folder}>")
  if(NOT BUILD_SHARED_LIBS)
    target_link_options(clsched INTERFACE
      "$<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}>")
  endif()
endif()
if(BUILD_SHARED_LIBS AND WIN32)
  foreach(layer IN ITEMS support work device runtime capi)
    target_compile_definitions(clsched_${layer} PRIVATE CLSCHED_BUILDING_DLL)
  endforeach()
elseif(BUILD_SHARED_LIBS AND NOT APPLE)
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  # A thread that has used the library calls into it as it ends, so `dlclose` must not unmap it.
  target_link_options(clsched PRIVATE "LINKER:--version-script=${exports},-z,nodelete")
  set_target_properties(clsched PROPERTIES LINK_DEPENDS "${exports}")
endif()
