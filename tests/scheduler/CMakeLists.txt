deltatune_test(
  scheduler
  SOURCES constraint_test.cpp prefix_reuse_test.cpp scheduler_test.cpp
  USES dt_serve)
