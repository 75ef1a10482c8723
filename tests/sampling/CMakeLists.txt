deltatune_test(
  sampling
  SOURCES device_sampler_test.cpp compile_test.cpp sampler_test.cpp
  USES dt_device_sampling dt_on_device)
target_compile_definitions(sampling_test PRIVATE DELTATUNE_KERNEL_CACHE="${DELTATUNE_TEST_CACHE}/deltatune")
