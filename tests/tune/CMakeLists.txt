deltatune_test(
  tune
  SOURCES choosing_test.cpp fake_rig.cpp resuming_test.cpp timing_test.cpp
  USES dt_tune dt_harness)
set_target_properties(tune_test PROPERTIES UNITY_BUILD ON)
