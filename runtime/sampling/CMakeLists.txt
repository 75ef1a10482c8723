deltatune_module(sampling SOURCES check.cpp sampler.cpp uniform.cpp USES dt_support)
