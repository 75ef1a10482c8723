deltatune_module(
  harness
  SOURCES sandbox.cpp
  USES dt_support)
add_dependencies(dt_harness deltatune_cli)
