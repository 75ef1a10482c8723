deltatune_module(
  model
  SOURCES safetensors/adapter.cpp chat_sampling.cpp chat_template.cpp checkpoint.cpp config.cpp config_fields.cpp folder.cpp hub/hub.cpp
          hub/cache.cpp id_list.cpp layout.cpp locate.cpp mixes.cpp model_files.cpp mtp.cpp random_blocks.cpp random_weights.cpp
          safetensors/experts.cpp safetensors/file.cpp safetensors/fp8.cpp safetensors/model.cpp shape.cpp safetensors/shards.cpp tensor.cpp token_settings.cpp tokenizer_files.cpp
          weight_type.cpp gguf/dimensions.cpp gguf/features.cpp gguf/file.cpp gguf/model.cpp gguf/parts.cpp
          gguf/tensors.cpp gguf/tokenizer.cpp
  USES dt_support dt_text)

set_source_files_properties(random_weights.cpp weight_type.cpp PROPERTIES COMPILE_OPTIONS -O3)
