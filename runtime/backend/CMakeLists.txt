deltatune_module(backend SOURCES backend.cpp USES dt_cache dt_sampling)
