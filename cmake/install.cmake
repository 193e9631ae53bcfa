include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/clsched")
get_target_property(library_type clsched TYPE)

install(TARGETS clsched EXPORT clsched-targets)
if(TARGET clsched-analyser)
  install(TARGETS clsched-analyser DESTINATION "${CMAKE_INSTALL_LIBDIR}/clsched")
endif()
install(DIRECTORY include/clsched TYPE INCLUDE)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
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
  list(TRANSFORM cxx_runtime PREPEND -l OUTPUT_VARIABLE runtime_flags)
  list(JOIN runtime_flags " " runtime_flags)
  set(pkgconfig_libs "-lfmt -lOpenCL ${runtime_flags} -pthread -ldl -Wl,-rpath,\${libdir}")
endif()
configure_file(cmake/clsched.pc.in clsched.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/clsched.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(CLSCHED_BUILD_PROGRAMS)
  install(TARGETS clsched_cli)
  install(TARGETS clsched-bench COMPONENT benchmarks)
  install(TARGETS clsched_virtual_gpu DESTINATION "${CMAKE_INSTALL_LIBDIR}/clsched"
    COMPONENT benchmarks)
  file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(clsched_cli clsched-bench PROPERTIES
    INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/${bin_to_lib}/clsched")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  # Without the benchmarks, which would make their peers dependencies.
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};clsched;Unspecified;/")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The clsched project")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The C++20 library, its headers, its manual and the clsched program.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd, clang-19 | clang-18 | clang-16 | clang-15 | clang (>= 1:15)")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libboost-dev, opencl-clhpp-headers, ocl-icd-opencl-dev")
  if(library_type STREQUAL STATIC_LIBRARY)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, ocl-icd-opencl-dev")
  endif()
  include(CPack)
endif()
