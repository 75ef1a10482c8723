deltatune_module(
  harness
  SOURCES sandbox.cpp
  USES dt_support)
add_dependencies(dt_harness deltatune_cli)

deltatune_module(
  test_main
  SOURCES main.cpp
  USES GTest::gmock GTest::gtest)
target_compile_definitions(dt_test_main PRIVATE DELTATUNE_CHECKOUT="${PROJECT_SOURCE_DIR}"
                                                DELTATUNE_TEST_DATA="${DELTATUNE_TEST_DATA}")
