deltatune_module(
  serve
  SOURCES batch.cpp callback_pool.cpp checkpoint_plan.cpp generator.cpp output_queue.cpp step_loop.cpp
          token_mask.cpp
  USES dt_backend dt_chat dt_text)
