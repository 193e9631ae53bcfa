include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/clsched")
get_target_property(library_type clsched TYPE)

install(TARGETS clsched EXPORT clsched-targets)
install(DIRECTORY include/clsched TYPE INCLUDE)
install(EXPORT clsched-targets NAMESPACE clsched:: DESTINATION "${package_dir}")

configure_package_config_file(cmake/clsched-config.cmake.in clsched-config.cmake
  INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(clsched-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/clsched-config.cmake" "${PROJECT_BINARY_DIR}/clsched-config-version.cmake"
  DESTINATION "${package_dir}")

# Relative to the .pc file, because the prefix may be chosen as late as `cmake --install`.
set(pkgconfig_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH pkgconfig_to_include "${pkgconfig_dir}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
if(library_type STREQUAL STATIC_LIBRARY)
  set(pkgconfig_libs "-lfmt -lOpenCL -pthread")
endif()
configure_file(cmake/clsched.pc.in clsched.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/clsched.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(CLSCHED_BUILD_PROGRAMS)
  install(TARGETS clsched_cli clsched-bench)
  install(TARGETS clsched_virtual_gpu DESTINATION "${CMAKE_INSTALL_LIBDIR}/clsched")
  file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(clsched-bench PROPERTIES
    INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/${bin_to_lib}/clsched")
endif()
