deltatune_module(
  search
  SOURCES replay.cpp search.cpp space.cpp surrogate.cpp
  USES dt_support)

add_executable(search_replay replay_main.cpp)
deltatune_configure(search_replay)
target_link_libraries(search_replay PRIVATE dt_search)
