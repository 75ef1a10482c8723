deltatune_test(
  build
  SOURCES commands_test.cpp
  USES dt_engine dt_harness dt_jit dt_model dt_profile)
add_dependencies(build_test deltatune_cli fake_cublas fake_cuda)
target_compile_definitions(build_test PRIVATE DELTATUNE_FAKE_DRIVER="$<TARGET_FILE_DIR:fake_cuda>"
                                              DELTATUNE_TEST_CACHE="${DELTATUNE_TEST_CACHE}")
