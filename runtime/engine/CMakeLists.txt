deltatune_module(
  engine
  SOURCES dispatcher.cpp
          engine.cpp
          expert_cache.cpp
          expert_prefetch.cpp
          expert_room.cpp
          expert_weights.cpp
          feed_forward.cpp
          head.cpp
          matrix.cpp
          mixers.cpp
          mtp.cpp
          page_tables.cpp
          pass.cpp
          batch_shape.cpp
          pass_dry_run.cpp
          memory_budget.cpp
          round.cpp
          round_costs.cpp
          runner.cpp
          weights.cpp
          workspace.cpp
  USES dt_backend dt_device_sampling dt_ops)
