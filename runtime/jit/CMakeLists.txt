include(${PROJECT_SOURCE_DIR}/cmake/cuda.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

deltatune_module(
  jit
  SOURCES architecture.cpp binary.cpp bundle.cpp cache.cpp compiler.cpp headers.cpp nvrtc.cpp program.cpp
          shared_library.cpp sources.cpp
  USES dt_support ${CMAKE_DL_LIBS})
target_link_libraries(dt_jit PRIVATE deltatune_cuda_headers)
target_compile_definitions(dt_jit PRIVATE DELTATUNE_LIBRARY_VERSION="${PROJECT_VERSION}")
deltatune_embed(dt_jit kernel_files kernels/*)
