deltatune_module(
  worker
  SOURCES journal.cpp process.cpp server.cpp worker.cpp
  USES dt_measure dt_profile dt_support)
set_target_properties(dt_worker PROPERTIES UNITY_BUILD ON)

# Optimising the JSON would double the time to compile it, and the process waits for the card anyway.
target_compile_options(dt_worker PRIVATE -O0)
