deltatune_module(
  workloads
  SOURCES attention_workload.cpp decode_batch.cpp deltanet_workload.cpp device_data.cpp oracles.cpp projection_workload.cpp op_benchmark.cpp
          synthetic_sequences.cpp
          experts_workload.cpp
  USES dt_engine)

# The oracles are the slow part of starting a workload.
set_source_files_properties(oracles.cpp PROPERTIES COMPILE_OPTIONS -O3)
