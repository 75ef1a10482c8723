deltatune_module(
  scheduler
  SOURCES batch.cpp callback_pool.cpp generator.cpp output_queue.cpp step_loop.cpp
  USES dt_chat dt_sampling dt_text)
