deltatune_module(
  custom
  SOURCES combinations.cpp config.cpp formula.cpp function.cpp geometry.cpp header_scan.cpp instance.cpp
          loaded_kernel.cpp lookup.cpp signature.cpp size_arguments.cpp source.cpp tokens.cpp winners.cpp
  USES dt_cuda dt_profile deltatune_cuda_headers)
set_target_properties(dt_custom PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(dt_custom PRIVATE -O1) # Half the time to compile its JSON.

target_sources(deltatune PRIVATE $<TARGET_OBJECTS:dt_custom>)
