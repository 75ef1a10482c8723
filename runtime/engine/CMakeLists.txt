deltatune_module(
  engine
  SOURCES engine.cpp
          matrix.cpp
          page_tables.cpp
          pass.cpp
          pass_form.cpp
          pass_survey.cpp
          room.cpp
          runner.cpp
          weights.cpp
          workspace.cpp
  USES dt_backend dt_card_sampling dt_ops)
