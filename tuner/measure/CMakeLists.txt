deltatune_module(
  measure
  SOURCES compile_pool.cpp device_lab.cpp runner.cpp statistics.cpp timing.cpp trial.cpp whole_model.cpp
  USES dt_workloads dt_engine dt_ops dt_model dt_support)
set_target_properties(dt_measure PROPERTIES UNITY_BUILD ON)
