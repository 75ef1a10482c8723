deltatune_module(
  serve
  SOURCES batch.cpp callback_pool.cpp checkpoint_plan.cpp draft_policy.cpp drafter.cpp generator.cpp
          output_queue.cpp speculation.cpp step_loop.cpp token_mask.cpp
  USES dt_backend dt_chat dt_text)
