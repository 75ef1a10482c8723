deltatune_module(
  build
  SOURCES build.cpp own_kernels.cpp
  USES dt_custom dt_engine dt_jit dt_model dt_profile dt_terminal)
target_link_libraries(dt_build PRIVATE deltatune_cuda_headers)
