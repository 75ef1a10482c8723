deltatune_test(
  run
  SOURCES plan_test.cpp run_test.cpp score_test.cpp
  USES dt_expected dt_harness dt_run)
