deltatune_module(
  reference
  SOURCES attention.cpp cpu_backend.cpp deltanet.cpp maths.cpp
  USES dt_model dt_sampling)

set_source_files_properties(maths.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd")
