deltatune_module(
  reference
  SOURCES attention.cpp cpu_backend.cpp deltanet.cpp feed_forward.cpp forward.cpp maths.cpp
  USES dt_backend)

set_source_files_properties(maths.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd")
