add_executable(
  deltatune_cli
  bench_command.cpp
  build_command.cpp
  chat_command.cpp
  compare_command.cpp
  devices_command.cpp
  plan_command.cpp
  profile_command.cpp
  run_command.cpp
  score_command.cpp serve_command.cpp
  tune_command.cpp
  generation_options.cpp
  main.cpp
  options.cpp
  prompt_options.cpp)
deltatune_configure(deltatune_cli)
target_link_libraries(deltatune_cli PRIVATE CLI11::CLI11 dt_bench dt_build dt_compare dt_custom_show dt_devices dt_plan
                                            dt_run dt_terminal dt_tune dt_version)
target_compile_definitions(deltatune_cli PRIVATE DELTATUNE_VERSION="${PROJECT_VERSION}")

# CLI11 takes most of the compile time and none of the run time: compile it once, and do not optimise it.
set_target_properties(deltatune_cli PROPERTIES OUTPUT_NAME deltatune UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(deltatune_cli PRIVATE -O0)

add_custom_command(
  TARGET deltatune_cli
  POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink deltatune ${PROJECT_BINARY_DIR}/bin/tune
  VERBATIM)
install(TARGETS deltatune_cli)
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/tune TYPE BIN)
