deltatune_module(
  engine
  SOURCES device_sequence.cpp
          engine.cpp
          matrix.cpp
          pass.cpp
          pass_form.cpp
          pass_survey.cpp
          room.cpp
          runner.cpp
          state_memory.cpp
          state_pool.cpp
          state_transfer.cpp
          weights.cpp
          workspace.cpp
  USES dt_card_sampling dt_model dt_ops)
