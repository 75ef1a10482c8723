deltatune_test(
  state
  SOURCES state_test.cpp
  USES dt_expected dt_harness dt_reference dt_state)
