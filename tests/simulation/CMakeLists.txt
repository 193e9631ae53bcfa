add_library(clsched_simulation STATIC simulation.cpp)
target_include_directories(clsched_simulation PUBLIC . "${PROJECT_SOURCE_DIR}/src")
