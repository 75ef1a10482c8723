deltatune_test(bench SOURCES bench_test.cpp USES dt_bench dt_simulator dt_harness)
