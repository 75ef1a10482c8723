deltatune_module(
  terminal
  SOURCES table.cpp
  USES dt_support PkgConfig::utf8proc)
