include(${PROJECT_SOURCE_DIR}/cmake/cuda.cmake)

deltatune_module(
  device
  SOURCES cgroups.cpp host_memory.cpp nvtx.cpp target.cpp
  USES dt_support ${CMAKE_DL_LIBS})
target_link_libraries(dt_device PRIVATE deltatune_cuda_headers)
