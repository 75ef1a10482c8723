deltatune_module(
  build
  SOURCES build.cpp
  USES dt_engine dt_jit dt_model dt_profile dt_terminal)
