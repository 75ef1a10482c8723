deltatune_test(
  cli
  SOURCES frame_test.cpp table_test.cpp
  USES dt_harness dt_terminal)
