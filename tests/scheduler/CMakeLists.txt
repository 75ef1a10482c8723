deltatune_test(
  scheduler
  SOURCES scheduler_test.cpp
  USES dt_scheduler)
