# The library, its headers and the files that let CMake and pkg-config find them, wherever they are moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/deltatune)

file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET deltatune_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${libraries_from_programs}/deltatune)
set_property(TARGET deltatune deltatune-worker APPEND PROPERTY INSTALL_RPATH $ORIGIN/deltatune)

install(TARGETS deltatune EXPORT deltatune INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS deltatune-worker DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY runtime/include/deltatune TYPE INCLUDE)
install(DIRECTORY docs/ examples TYPE DOC)

# The library's dependencies are all private, so the exported target is the whole package.
install(EXPORT deltatune FILE deltatune-config.cmake NAMESPACE deltatune:: DESTINATION ${package_folder})
write_basic_package_version_file(deltatune-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/deltatune-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT deltatune.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers_from_libraries@

Name: deltatune
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -ldeltatune
]])
install(FILES ${PROJECT_BINARY_DIR}/deltatune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# A toolkit that ci/setup put inside the checkout goes when the checkout does, so its libraries come along.
cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${CUDAToolkit_ROOT}" NORMALIZE toolkit_in_checkout)
if(toolkit_in_checkout)
  foreach(name nvrtc nvrtc-builtins cublas cublasLt)
    file(GLOB files ${CUDAToolkit_ROOT}/targets/*/lib/lib${name}.so.*)
    install(PROGRAMS ${files} DESTINATION ${CMAKE_INSTALL_LIBDIR}/deltatune COMPONENT cuda)
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} deltatune Unspecified /) # All but the toolkit.
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
