add_library(clsched_simulation STATIC simulation.cpp sweep.cpp)
target_include_directories(clsched_simulation PUBLIC . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(clsched_simulation PRIVATE clsched_settings)
set_target_properties(clsched_simulation PROPERTIES UNITY_BUILD ON)
