#include "runtime/model/gguf/dimensions.hpp"

#include <algorithm>

#include "runtime/model/gguf/features.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// The blocks after the last layer are for multi-token prediction (MTP).
std::vector<LayerKind> layers_among_blocks(const ConfigFields& fields) {
  const int blocks = fields.size("qwen35.block_count", max_layers);
  const int count = blocks - fields.whole("qwen35.nextn_predict_layers", 0, blocks - 1, 0);
  constexpr const char* key = "qwen35.attention.recurrent_layers";
  const Json* recurrent = fields.find(key);
  if (recurrent == nullptr)
    return regular_layers(count, fields.size("qwen35.full_attention_interval", max_count, 4));
  if (!recurrent->is_array() || std::ssize(*recurrent) != blocks || !recurrent->front().is_boolean()) {
    throw fields.refusal(key, fmt::format("it must say true or false for each of {} blocks", blocks));
  }
  std::vector<LayerKind> layers(count);
  for (int i = 0; i < count; ++i)
    layers[i] = (*recurrent)[i] == true ? LayerKind::deltanet : LayerKind::attention;
  return layers;
}

/// Ollama gives a count for each layer, with 0 for DeltaNet.
int count_kv_heads(const ConfigFields& fields, const std::vector<LayerKind>& layers) {
  constexpr const char* key = "qwen35.attention.head_count_kv";
  const Json* counts = fields.find(key);
  if (counts == nullptr || !counts->is_array()) return fields.size(key, max_heads);
  const Json most{{key, counts->empty() ? Json() : *std::max_element(counts->begin(), counts->end())}};
  const int heads = ConfigFields({&most}, fields.origin()).size(key, max_heads);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (i >= counts->size() || (*counts)[i] != (layers[i] == LayerKind::attention ? heads : 0))
      throw fields.refusal(key, "it must have one count for all attention layers, and 0 for the others");
  }
  return heads;
}

}  // namespace

ModelShape dimensions_of(const Gguf& gguf) {
  refuse_unsupported(gguf);
  const ConfigFields fields = gguf.fields();
  ModelShape shape;
  shape.hidden = fields.size("qwen35.embedding_length", max_width);
  shape.mlp = fields.size("qwen35.feed_forward_length", max_width);
  shape.max_positions = fields.size("qwen35.context_length", max_count);
  shape.norm_epsilon = static_cast<float>(fields.number("qwen35.attention.layer_norm_rms_epsilon", 0, 1));
  shape.layers = layers_among_blocks(fields);

  const auto embedding = gguf.tensors.find("token_embd.weight");
  if (embedding == gguf.tensors.end())
    throw bad_input("{}: tensor token_embd.weight is missing", gguf.origin);
  if (embedding->second.rows > max_count) {
    throw bad_input("{}: token_embd.weight has {} rows, and the limit is {}", gguf.origin,
                    embedding->second.rows, max_count);
  }
  shape.vocabulary = static_cast<int>(embedding->second.rows);
  shape.tied_head = !gguf.tensors.contains("output.weight");

  shape.kv_heads = count_kv_heads(fields, shape.layers);
  shape.query_heads = fields.size("qwen35.attention.head_count", max_heads);
  if (shape.query_heads % shape.kv_heads != 0) {
    throw fields.refusal("qwen35.attention.head_count",
                         fmt::format("it must be a multiple of head_count_kv, which is {}", shape.kv_heads));
  }
  shape.attention_dim = fields.size("qwen35.attention.key_length", max_head_dim);
  fields.expect("qwen35.attention.value_length", {shape.attention_dim});
  shape.rotary_dim = fields.whole("qwen35.rope.dimension_count", 0, shape.attention_dim);
  if (shape.rotary_dim % 2 != 0) throw fields.refusal("qwen35.rope.dimension_count", "it must be even");
  shape.rope_theta = fields.number("qwen35.rope.freq_base", 1, 1e15);

  shape.key_heads = fields.size("qwen35.ssm.group_count", max_heads);
  shape.value_heads = fields.multiple_of("qwen35.ssm.time_step_rank", max_heads, "qwen35.ssm.group_count");
  shape.key_dim = shape.value_dim = fields.size("qwen35.ssm.state_size", max_head_dim);
  fields.expect("qwen35.ssm.inner_size", {shape.value_heads * shape.value_dim});
  shape.conv_taps = fields.size("qwen35.ssm.conv_kernel", max_taps);
  shape.interleaved_heads = gguf.metadata.value("qwen35.ssm.v_head_reordered", Json(true)) != false;
  return shape;
}

}  // namespace deltatune
