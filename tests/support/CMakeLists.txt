deltatune_test(
  support
  SOURCES support_test.cpp writing_test.cpp
  USES dt_harness dt_support)
