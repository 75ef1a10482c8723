deltatune_module(device SOURCES target.cpp USES dt_support)
