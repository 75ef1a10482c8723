deltatune_test(
  compare
  SOURCES command_test.cpp gate_script_test.cpp gate_test.cpp results_test.cpp verdict_test.cpp
  USES dt_compare dt_harness benchmark::benchmark)
