deltatune_module(
  judge
  SOURCES judge.cpp session.cpp
  USES dt_worker dt_measure dt_search)
set_target_properties(dt_judge PROPERTIES UNITY_BUILD ON)
