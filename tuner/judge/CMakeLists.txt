deltatune_module(
  judge
  SOURCES judge.cpp search_page.cpp session.cpp t4_log.cpp
  USES dt_worker dt_measure dt_search dt_page dt_profile)
set_target_properties(dt_judge PROPERTIES UNITY_BUILD ON)
