deltatune_module(
  support
  SOURCES data_type.cpp destination.cpp files.cpp hash.cpp json.cpp mapped_file.cpp owning_process.cpp
          parallel.cpp temporary_file.cpp text.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json PkgConfig::utf8proc PkgConfig::xxhash Threads::Threads)

# Every weight passes through these loops, which GCC vectorises only at -O3.
set_source_files_properties(data_type.cpp PROPERTIES COMPILE_OPTIONS -O3)
