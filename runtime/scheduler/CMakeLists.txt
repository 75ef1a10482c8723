deltatune_module(
  scheduler
  SOURCES batch.cpp couriers.cpp generator.cpp mailbox.cpp step_loop.cpp
  USES dt_chat dt_sampling dt_text)
