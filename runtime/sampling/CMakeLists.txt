deltatune_module(sampling SOURCES check.cpp sampler.cpp USES dt_support)
deltatune_module(device_sampling SOURCES device_sampler.cpp USES dt_device dt_sampling)
