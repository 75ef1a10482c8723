deltatune_module(
  bench
  SOURCES against_defaults.cpp bench.cpp jobs.cpp measurements.cpp passes.cpp result_files.cpp work.cpp
  USES benchmark::benchmark dt_api dt_measure dt_profile dt_terminal dt_version dt_workloads)

# Google Benchmark wants a unit on times from 1.8 on, and takes none before.
if(benchmark_VERSION VERSION_GREATER_EQUAL 1.8)
  set(seconds s)
endif()
target_compile_definitions(dt_bench PRIVATE DELTATUNE_BENCHMARK_SECONDS="${seconds}")
