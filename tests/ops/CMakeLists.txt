deltatune_test(
  ops
  SOURCES attention_test.cpp deltanet_test.cpp projection_test.cpp
  USES dt_on_device dt_workloads)
