deltatune_test(
  jit
  SOURCES compiler_test.cpp
  USES dt_harness dt_jit)
