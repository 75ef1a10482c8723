deltatune_test(
  chat
  SOURCES checkpoint_test.cpp command_test.cpp conversation_test.cpp format_test.cpp reply_test.cpp request_test.cpp
  USES dt_api dt_expected dt_gguf_draft dt_harness)
