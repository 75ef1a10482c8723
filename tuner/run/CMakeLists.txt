deltatune_module(
  run
  SOURCES run.cpp
  USES dt_api)
