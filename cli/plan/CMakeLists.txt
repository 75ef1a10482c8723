deltatune_module(
  plan
  SOURCES plan.cpp
  USES dt_api dt_engine dt_model dt_terminal)
target_link_libraries(dt_plan PRIVATE deltatune_cuda_headers)
