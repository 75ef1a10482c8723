deltatune_test(
  tune
  SOURCES budget_test.cpp choosing_test.cpp confirming_test.cpp device_test.cpp energy_test.cpp evidence_test.cpp experts_test.cpp
          fake_harness.cpp resuming_test.cpp rounds_test.cpp storing_test.cpp timing_test.cpp
  USES dt_tune dt_simulator dt_harness)
set_target_properties(tune_test PROPERTIES UNITY_BUILD ON)
