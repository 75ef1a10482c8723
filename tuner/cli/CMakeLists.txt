file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_command.cpp)
list(TRANSFORM commands REPLACE "(.*)_command.cpp" "DELTATUNE_COMMAND(\\1)\n" OUTPUT_VARIABLE declarations)
list(JOIN declarations "" declarations)
file(CONFIGURE OUTPUT commands.inc CONTENT "${declarations}")

add_executable(deltatune_cli main.cpp options.cpp ${commands})
deltatune_configure(deltatune_cli)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  target_link_libraries(deltatune_cli PRIVATE $<TARGET_NAME_IF_EXISTS:dt_${name}>)
endforeach()
target_link_libraries(deltatune_cli PRIVATE CLI11::CLI11)
target_include_directories(deltatune_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(deltatune_cli PRIVATE DELTATUNE_VERSION="${PROJECT_VERSION}")

# CLI11 takes most of the compile time and none of the run time: compile it once, and do not optimise it.
set_target_properties(deltatune_cli PROPERTIES OUTPUT_NAME deltatune UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(deltatune_cli PRIVATE -O0 -ffunction-sections)
target_link_options(deltatune_cli PRIVATE LINKER:--gc-sections)

add_custom_command(
  TARGET deltatune_cli
  POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink deltatune ${PROJECT_BINARY_DIR}/bin/tune
  VERBATIM)
install(TARGETS deltatune_cli)
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/tune TYPE BIN)
