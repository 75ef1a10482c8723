deltatune_module(
  tune
  SOURCES changes.cpp tuning_task.cpp device_harness.cpp ab_test.cpp inspect.cpp layer_final.cpp layer_graph.cpp tuning_state.cpp
          model_harness.cpp model_session.cpp operations.cpp passes.cpp points.cpp rounds.cpp tables.cpp tune.cpp tune_cards.cpp
          whole_model.cpp
  USES dt_judge dt_workloads dt_engine dt_ops dt_profile dt_terminal dt_cuda dt_model)
set_target_properties(dt_tune PROPERTIES UNITY_BUILD ON)

# As in the worker, optimising the JSON would cost more than it saves.
set_source_files_properties(model_harness.cpp PROPERTIES COMPILE_OPTIONS -O0)
