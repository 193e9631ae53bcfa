# The page goes into the program, which then needs no file beside it.
file(READ page.js page_script)
file(READ page.html page_text)
string(CONFIGURE "${page_text}" page_text @ONLY)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/report/page_text.hpp" @ONLY CONTENT
"#pragma once
inline constexpr const char* page_text = R\"page(@page_text@)page\";
")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.js)

add_library(clsched_report STATIC analysis.cpp page.cpp reader.cpp summary.cpp)
target_include_directories(clsched_report PUBLIC ..)
target_include_directories(clsched_report SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(clsched_report PRIVATE Boost::headers fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(clsched_report PROPERTIES UNITY_BUILD ON)
