deltatune_module(
  cuda
  SOURCES algorithm_text.cpp
          blas.cpp
          card.cpp
          context.cpp
          device.cpp
          driver.cpp
          launcher.cpp
          lt_matmul.cpp
          module.cpp
          monitor.cpp
          staging.cpp
  USES dt_device dt_jit)
target_link_libraries(dt_cuda PRIVATE deltatune_cuda_headers)
