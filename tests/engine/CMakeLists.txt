deltatune_test(
  engine
  SOURCES batch_test.cpp fp8_test.cpp fusion_test.cpp gguf_test.cpp kv_cache_test.cpp
          memory_budget_test.cpp sequence_test.cpp tiny_model_test.cpp
          experts_test.cpp
  USES dt_engine dt_expected dt_fp8_copy dt_harness dt_on_device dt_profile dt_reference dt_workloads)
