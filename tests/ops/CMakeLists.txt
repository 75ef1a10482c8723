deltatune_test(
  ops
  SOURCES attention_test.cpp deltanet_test.cpp plan_test.cpp projection_test.cpp quantised_test.cpp repeat_test.cpp
          experts_test.cpp fp8_test.cpp shipped_test.cpp
  USES dt_on_device dt_profile dt_workloads)
