# Apart, so that the fuzzer needs no more than this.
deltatune_module(
  prompts
  SOURCES line_reader.cpp prompt.cpp request_file.cpp
  USES dt_chat dt_model dt_sampling)

deltatune_module(
  run
  SOURCES batch.cpp chat.cpp divergence.cpp report.cpp run.cpp score.cpp start.cpp
  USES dt_api dt_prompts)
