deltatune_test(
  api
  SOURCES c_api_test.cpp gpu_backend_test.cpp many_test.cpp prefix_reuse_test.cpp sampling_test.cpp
          scheduler_test.cpp sequence_test.cpp stepping_test.cpp
  USES dt_api dt_simulator dt_expected dt_harness)
