deltatune_module(
  tune
  SOURCES changes.cpp contest.cpp device_lab.cpp duel.cpp inspect.cpp layer_final.cpp layer_graph.cpp ledger.cpp
          model_lab.cpp model_session.cpp operations.cpp passes.cpp points.cpp tables.cpp tune.cpp tune_cards.cpp
          whole_model.cpp
  USES dt_judge dt_workloads dt_engine dt_ops dt_profile dt_terminal dt_cuda dt_model)
set_target_properties(dt_tune PROPERTIES UNITY_BUILD ON)

# As in the worker, optimising the JSON would cost more than it saves.
set_source_files_properties(model_lab.cpp PROPERTIES COMPILE_OPTIONS -O0)
