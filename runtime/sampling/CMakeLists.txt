deltatune_module(sampling SOURCES check.cpp sampler.cpp USES dt_support)
deltatune_module(card_sampling SOURCES card_sampler.cpp USES dt_device dt_sampling)
