deltatune_module(
  state
  SOURCES fingerprint.cpp state_file.cpp
  USES dt_cache dt_model)
