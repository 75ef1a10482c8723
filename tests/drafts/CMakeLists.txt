deltatune_test(
  drafts
  SOURCES api_test.cpp drafter_test.cpp loading_test.cpp rounds_test.cpp
  USES dt_api dt_expected dt_harness dt_on_device dt_workloads)
