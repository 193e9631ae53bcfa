add_executable(clsched_cli main.cpp devices_command.cpp)
set_target_properties(clsched_cli PROPERTIES OUTPUT_NAME clsched)
target_compile_definitions(clsched_cli PRIVATE CLSCHED_VERSION="${PROJECT_VERSION}")
target_link_libraries(clsched_cli PRIVATE clsched_objects clsched_report CLI11::CLI11 nlohmann_json::nlohmann_json)
