deltatune_module(
  engine
  SOURCES device_sequence.cpp engine.cpp matrix.cpp pass.cpp room.cpp runner.cpp state_memory.cpp weights.cpp
  USES dt_model dt_ops)
