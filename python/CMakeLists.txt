# The package reaches the library through its C API, so nothing is compiled here, and one wheel serves every Python.
if(SKBUILD)
  install(FILES $<TARGET_FILE:deltatune> DESTINATION deltatune/native RENAME libdeltatune.so COMPONENT python)
  install(PROGRAMS $<TARGET_FILE:deltatune_cli> $<TARGET_FILE:deltatune-worker> DESTINATION deltatune/native
          COMPONENT python)
  return()
endif()

# The same package as links, for PYTHONPATH=build/python.
set(package ${PROJECT_BINARY_DIR}/python/deltatune)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package}/native)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/deltatune deltatune/*.py)
foreach(module IN LISTS modules ITEMS _server)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/deltatune/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/libdeltatune.so ${package}/native/libdeltatune.so SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin/deltatune ${package}/native/deltatune SYMBOLIC)
