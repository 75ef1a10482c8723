#include "runtime/model/gguf/dimensions.hpp"

#include <algorithm>

#include "runtime/model/gguf/features.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// The blocks after the last layer are for multi-token prediction (MTP).
std::vector<LayerKind> layers_among_blocks(const ConfigFields& fields) {
  const int blocks = fields.size("block_count", max_layers);
  const int count = blocks - fields.whole("nextn_predict_layers", 0, blocks - 1, 0);
  constexpr const char* key = "attention.recurrent_layers";
  const Json* recurrent = fields.find(key);
  if (recurrent == nullptr)
    return regular_layers(count, fields.size("full_attention_interval", max_count, 4));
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
  constexpr const char* key = "attention.head_count_kv";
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
  const ConfigFields fields = hyperparameters_of(gguf);
  ModelShape shape;
  shape.hidden = fields.size("embedding_length", max_width);
  shape.mlp =
      fields.size(has_experts(gguf) ? "expert_shared_feed_forward_length" : "feed_forward_length", max_width);
  if (has_experts(gguf)) {
    shape.experts = fields.size("expert_count", max_experts);
    shape.experts_per_token = fields.size("expert_used_count", shape.experts);
    shape.expert_width = fields.size("expert_feed_forward_length", max_width);
  }
  shape.max_positions = fields.size("context_length", max_count);
  shape.norm_epsilon = static_cast<float>(fields.number("attention.layer_norm_rms_epsilon", 0, 1));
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
  shape.query_heads = fields.size("attention.head_count", max_heads);
  if (shape.query_heads % shape.kv_heads != 0) {
    throw fields.refusal("attention.head_count",
                         fmt::format("it must be a multiple of head_count_kv, which is {}", shape.kv_heads));
  }
  shape.attention_dim = fields.size("attention.key_length", max_head_dim);
  fields.expect("attention.value_length", {shape.attention_dim});
  shape.rotary_dim = fields.whole("rope.dimension_count", 0, shape.attention_dim);
  if (shape.rotary_dim % 2 != 0) throw fields.refusal("rope.dimension_count", "it must be even");
  shape.rope_theta = fields.number("rope.freq_base", 1, 1e15);

  shape.key_heads = fields.size("ssm.group_count", max_heads);
  shape.value_heads = fields.multiple_of("ssm.time_step_rank", max_heads, "ssm.group_count");
  shape.key_dim = shape.value_dim = fields.size("ssm.state_size", max_head_dim);
  fields.expect("ssm.inner_size", {shape.value_heads * shape.value_dim});
  shape.conv_taps = fields.size("ssm.conv_kernel", max_taps);
  const Json* reordered = fields.find("ssm.v_head_reordered");
  shape.interleaved_heads = reordered == nullptr || *reordered != false;
  return shape;
}

}  // namespace deltatune
