deltatune_module(
  tune
  SOURCES contest.cpp inspect.cpp ledger.cpp operations.cpp passes.cpp points.cpp session.cpp tables.cpp tune.cpp
          tune_cards.cpp
  USES dt_worker dt_measure dt_search dt_profile dt_terminal dt_cuda dt_model)
set_target_properties(dt_tune PROPERTIES UNITY_BUILD ON)
