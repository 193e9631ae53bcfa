# A wheel should need nothing of its machine but the OpenCL loader.
if(SKBUILD)
  set(dependencies fmt::fmt-header-only)
else()
  set(dependencies fmt::fmt)
endif()
list(APPEND dependencies OpenCL::OpenCL Threads::Threads)
if(WIN32)
  list(APPEND dependencies ws2_32)
endif()

# The programs and the tests link these objects, since a shared library hides its internals.
add_library(clsched_objects OBJECT)
foreach(part IN ITEMS support plan work trace device runtime)
  file(GLOB sources CONFIGURE_DEPENDS ${part}/*.cpp)
  target_sources(clsched_objects PRIVATE ${sources})
  # One translation unit for each part builds three times as fast.
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${part})
endforeach()
target_compile_features(clsched_objects PUBLIC cxx_std_20)
target_include_directories(clsched_objects PUBLIC . ../include)
target_link_libraries(clsched_objects
  PUBLIC Boost::headers ${dependencies}
  PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(clsched_objects PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_library(clsched $<TARGET_OBJECTS:clsched_objects>)
add_library(clsched::clsched ALIAS clsched)
target_compile_features(clsched PUBLIC cxx_std_20)
target_include_directories(clsched PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(clsched PRIVATE ${dependencies})
set_target_properties(clsched PROPERTIES
  LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(BUILD_SHARED_LIBS AND WIN32)
  target_compile_definitions(clsched_objects PRIVATE CLSCHED_BUILDING_DLL)
elseif(BUILD_SHARED_LIBS AND NOT APPLE)
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  target_link_options(clsched PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(clsched PROPERTIES LINK_DEPENDS "${exports}")
endif()
