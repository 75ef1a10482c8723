deltatune_module(
  devices
  SOURCES devices.cpp
  USES dt_cuda dt_terminal)
