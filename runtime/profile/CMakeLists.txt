include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

deltatune_module(
  profile
  SOURCES lookup.cpp merge.cpp parse.cpp profile.cpp store.cpp validity.cpp
  USES dt_ops dt_device dt_support)
deltatune_embed(dt_profile shipped_files profiles/*.json)
target_compile_definitions(dt_profile PRIVATE DELTATUNE_VERSION="${PROJECT_VERSION}")
set_target_properties(dt_profile PROPERTIES UNITY_BUILD ON)
