set(generated ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(
  dt_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${generated} -P
          ${PROJECT_SOURCE_DIR}/cmake/commit.cmake
  BYPRODUCTS ${generated}
  COMMENT "Reading the git commit"
  VERBATIM)
deltatune_module(version SOURCES ${generated})
add_dependencies(dt_version dt_commit)
