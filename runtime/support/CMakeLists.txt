deltatune_module(
  support
  SOURCES data_type.cpp files.cpp hash.cpp json.cpp parallel.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json PkgConfig::xxhash Threads::Threads)
