include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

deltatune_module(
  jit
  SOURCES sources.cpp
  USES dt_support)
deltatune_embed(dt_jit kernel_files kernels/*)
