deltatune_module(
  expected
  SOURCES expected.cpp
  USES dt_support)

deltatune_test(
  reference
  SOURCES reference_test.cpp
  USES dt_expected dt_reference)
