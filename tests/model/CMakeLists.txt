deltatune_module(
  gguf_draft
  SOURCES gguf_conversion.cpp gguf_draft.cpp
  USES dt_model)

deltatune_module(fp8_copy SOURCES fp8_copy.cpp USES dt_support dt_model)

deltatune_test(
  model
  SOURCES checkpoint_test.cpp experts_test.cpp fp8_test.cpp gguf_refusal_test.cpp gguf_test.cpp hub_test.cpp id_list_test.cpp mtp_test.cpp
          random_weights_test.cpp saved_tokens_test.cpp saved_weights_test.cpp weight_type_test.cpp
  USES dt_api dt_expected dt_fp8_copy dt_gguf_draft dt_harness)
