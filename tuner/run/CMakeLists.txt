# Apart, so that the fuzzer needs no more than this.
deltatune_module(
  prompts
  SOURCES batch_file.cpp prompt.cpp
  USES dt_chat dt_model)

deltatune_module(
  run
  SOURCES batch.cpp chat.cpp report.cpp run.cpp score.cpp start.cpp
  USES dt_api dt_prompts)
