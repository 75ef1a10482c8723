deltatune_test(
  search
  SOURCES search_test.cpp
  USES dt_search dt_harness)
add_dependencies(search_test search_replay)
