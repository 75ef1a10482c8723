deltatune_test(
  chat
  SOURCES checkpoint_test.cpp command_test.cpp conversation_test.cpp format_test.cpp prefix_cache_test.cpp
          reply_test.cpp
  USES dt_api dt_expected dt_gguf_draft dt_harness)
