deltatune_module(
  measure
  SOURCES blocks.cpp compile_pool.cpp runner.cpp statistics.cpp timing.cpp trial.cpp
  USES dt_support)
set_target_properties(dt_measure PROPERTIES UNITY_BUILD ON)
