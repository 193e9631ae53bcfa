# add_layer(NAME [USES LAYER...]) makes an object library of the folder NAME. It can include only
# its own headers and those of the layers that it uses: its include path holds forwarding headers
# for just those, and not `src`.
function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${name}/*.hpp)
  set(target clsched_${name})
  add_library(${target} OBJECT ${sources})
  offer_headers(${target} PUBLIC ${headers})
  list(TRANSFORM layer_USES PREPEND clsched_)
  target_link_libraries(${target} PUBLIC clsched_settings ${layer_USES})
  # One translation unit for each layer builds three times as fast.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(MINGW)
    # An unoptimised layer has more sections than the default format can hold.
    target_compile_options(${target} PRIVATE -Wa,-mbig-obj)
  endif()
  set(objects ${objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

# offer_headers(TARGET SCOPE HEADER...) puts these headers of `src`, and no others, on its path.
function(offer_headers target scope)
  set(folder "${PROJECT_BINARY_DIR}/generated/${target}")
  foreach(header IN LISTS ARGN)
    file(CONFIGURE OUTPUT "${folder}/${header}" @ONLY
      CONTENT "#include \"@PROJECT_SOURCE_DIR@/src/@header@\"\n")
  endforeach()
  target_include_directories(${target} ${scope} "${folder}")
endfunction()
