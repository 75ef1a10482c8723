deltatune_module(
  engine
  SOURCES engine.cpp
          matrix.cpp
          page_tables.cpp
          pass.cpp
          batch_shape.cpp
          pass_dry_run.cpp
          memory_budget.cpp
          runner.cpp
          weights.cpp
          workspace.cpp
  USES dt_backend dt_device_sampling dt_ops)
