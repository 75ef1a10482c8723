deltatune_test(
  text
  SOURCES tokenizer_test.cpp
  USES dt_harness dt_text)
