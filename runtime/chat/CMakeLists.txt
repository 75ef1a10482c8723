deltatune_module(
  chat
  SOURCES argument.cpp call_scanner.cpp field.cpp formats.cpp json_text.cpp messages.cpp prompt.cpp python_text.cpp
          quoting.cpp reply_reader.cpp request_fields.cpp stop_strings.cpp template_variables.cpp tool_call.cpp
          tool_results.cpp transcript.cpp turn_finder.cpp
  USES dt_support dt_text)
