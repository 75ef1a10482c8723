deltatune_test(
  cuda
  SOURCES device_test.cpp products_test.cpp
  USES dt_cuda dt_harness deltatune_cuda_headers)

# A card in software. All its code is in the library named as cuBLASLt, and the others only depend on that,
# so opening the fake driver brings the fake cuBLAS along and they take the place of the real ones.
set(fake_folder ${CMAKE_CURRENT_BINARY_DIR}/fake)
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(fake_cublasLt SHARED fake/cublas.cpp fake/driver.cpp fake/nvml.cpp)
deltatune_configure(fake_cublasLt)
target_link_libraries(fake_cublasLt PRIVATE dt_support deltatune_cuda_headers)
set_target_properties(fake_cublasLt PROPERTIES OUTPUT_NAME cublasLt SOVERSION 12 CXX_VISIBILITY_PRESET default)
foreach(name cublas cuda nvml)
  add_library(fake_${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  target_link_options(fake_${name} PUBLIC LINKER:--no-as-needed)
  target_link_libraries(fake_${name} PUBLIC fake_cublasLt)
endforeach()
set_target_properties(fake_cublas PROPERTIES OUTPUT_NAME cublas SOVERSION 12)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
set_target_properties(fake_cublasLt fake_cublas fake_cuda fake_nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${fake_folder})

deltatune_test(
  fake_card
  SOURCES fake_card_test.cpp
  USES dt_cuda dt_harness fake_cublas fake_cuda fake_nvml deltatune_cuda_headers)

deltatune_test(
  fake_card_memory
  SOURCES cgroups_test.cpp experts_test.cpp memory_test.cpp
  USES dt_api dt_harness dt_plan dt_run fake_cublas fake_cuda fake_nvml deltatune_cuda_headers)
target_compile_definitions(fake_card_memory_test PRIVATE DELTATUNE_TEST_CACHE="${DELTATUNE_TEST_CACHE}")

# What needs no kernel to run is checked on the fake card too.
add_dependencies(cuda_test fake_cublas fake_cuda)
add_test(NAME FakeCard.PassesTheTestsOfMemoryAndProducts COMMAND cuda_test --gtest_filter=GpuMemory.*:GpuProducts.*)
set_tests_properties(FakeCard.PassesTheTestsOfMemoryAndProducts
                     PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${fake_folder} FAIL_REGULAR_EXPRESSION SKIPPED)
