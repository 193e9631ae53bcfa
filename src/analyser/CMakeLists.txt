file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(clsched-analyser ${sources}
  $<TARGET_OBJECTS:clsched_summary> $<TARGET_OBJECTS:clsched_support>)
target_compile_features(clsched-analyser PRIVATE cxx_std_20)
target_include_directories(clsched-analyser PRIVATE .. ../../include)
target_link_libraries(clsched-analyser PRIVATE
  Boost::headers ${formatting} Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(clsched-analyser PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  RUNTIME_OUTPUT_DIRECTORY "$<1:${analyser_folder}>")
