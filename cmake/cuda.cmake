# Finds the CUDA headers. Nothing is linked, and nvcc is not needed: the driver, NVRTC and cuBLAS are loaded at
# run time, from the folder found here or from wherever the system keeps them.
include_guard(GLOBAL)

block()
  set(roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT})
  if(NOT roots)
    find_program(nvcc nvcc NO_CACHE)
    string(REGEX REPLACE "/bin/nvcc$|.*NOTFOUND$" "" beside_nvcc "${nvcc}")
    file(GLOB fetched ${PROJECT_SOURCE_DIR}/.deps/cuda-*) # By ci/setup.
    set(roots $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${beside_nvcc} $ENV{CONDA_PREFIX} /usr/local/cuda /opt/cuda ${fetched} /usr)
  endif()
  find_path(
    headers nvrtc.h
    PATHS ${roots}
    PATH_SUFFIXES targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include include
    NO_DEFAULT_PATH NO_CACHE)
  foreach(header nvrtc.h cuda.h cublasLt.h cublas_v2.h crt/host_defines.h)
    if(NOT EXISTS ${headers}/${header})
      message(FATAL_ERROR "Found no CUDA toolkit with ${header} in: ${roots}\n"
                          "Run ci/setup, or set CUDAToolkit_ROOT to a toolkit or conda prefix of CUDA 12 or 13.")
    endif()
  endforeach()

  cmake_path(SET libraries NORMALIZE ${headers}/../)
  if(EXISTS ${libraries}/lib64)
    cmake_path(APPEND libraries lib64)
  else()
    cmake_path(APPEND libraries lib)
  endif()
  message(STATUS "CUDA headers: ${headers}")

  add_library(deltatune_cuda_headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(deltatune_cuda_headers INTERFACE ${headers})
  target_compile_definitions(deltatune_cuda_headers INTERFACE DELTATUNE_CUDA_LIBRARIES="${libraries}")
endblock()
