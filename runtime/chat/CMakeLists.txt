deltatune_module(
  chat
  SOURCES dialect.cpp format.cpp messages.cpp python_text.cpp reply_reader.cpp stop_strings.cpp tool_call.cpp
          transcript.cpp
  USES dt_support dt_text)
