deltatune_test(kernels SOURCES compile_test.cpp USES dt_engine)
target_compile_definitions(kernels_test PRIVATE DELTATUNE_KERNEL_CACHE="${DELTATUNE_TEST_CACHE}/deltatune")
