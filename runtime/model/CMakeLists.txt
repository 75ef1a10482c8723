deltatune_module(
  model
  SOURCES checkpoint.cpp config.cpp id_list.cpp layout.cpp random_blocks.cpp random_weights.cpp
          safetensors.cpp shape.cpp shards.cpp tensor.cpp weight_type.cpp
  USES dt_support)

set_source_files_properties(random_weights.cpp weight_type.cpp PROPERTIES COMPILE_OPTIONS -O3)
