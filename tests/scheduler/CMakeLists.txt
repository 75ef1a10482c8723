deltatune_test(
  scheduler
  SOURCES prefix_reuse_test.cpp scheduler_test.cpp
  USES dt_serve)
