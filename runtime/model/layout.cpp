#include "runtime/model/layout.hpp"

namespace deltatune {
namespace {

Tensor matrix_named(std::string name, int rows, int columns) {
  return {.name = std::move(name),
          .rows = static_cast<std::size_t>(rows),
          .columns = static_cast<std::size_t>(columns)};
}

Tensor vector_named(std::string name, int size) { return matrix_named(std::move(name), 1, size); }

DeltaNetTensors lay_out_deltanet(const ModelShape& shape, const std::string& prefix) {
  const int values = shape.value_heads * shape.value_dim;
  return {.qkv = matrix_named(prefix + "in_proj_qkv.weight", shape.conv_channels(), shape.hidden),
          .z = matrix_named(prefix + "in_proj_z.weight", values, shape.hidden),
          .beta = matrix_named(prefix + "in_proj_b.weight", shape.value_heads, shape.hidden),
          .alpha = matrix_named(prefix + "in_proj_a.weight", shape.value_heads, shape.hidden),
          .conv = matrix_named(prefix + "conv1d.weight", shape.conv_channels(), shape.conv_taps),
          .a_log = vector_named(prefix + "A_log", shape.value_heads),
          .dt_bias = vector_named(prefix + "dt_bias", shape.value_heads),
          .norm = vector_named(prefix + "norm.weight", shape.value_dim),
          .out = matrix_named(prefix + "out_proj.weight", shape.hidden, values)};
}

AttentionTensors lay_out_attention(const ModelShape& shape, const std::string& prefix) {
  const int queries = shape.query_heads * shape.attention_dim;
  const int keys = shape.kv_heads * shape.attention_dim;
  return {.query = matrix_named(prefix + "q_proj.weight", 2 * queries, shape.hidden),
          .key = matrix_named(prefix + "k_proj.weight", keys, shape.hidden),
          .value = matrix_named(prefix + "v_proj.weight", keys, shape.hidden),
          .query_norm = vector_named(prefix + "q_norm.weight", shape.attention_dim),
          .key_norm = vector_named(prefix + "k_norm.weight", shape.attention_dim),
          .out = matrix_named(prefix + "o_proj.weight", shape.hidden, queries)};
}

LayerTensors lay_out_layer(const ModelShape& shape, LayerKind kind, const std::string& prefix) {
  LayerTensors layer{.mixer_norm = vector_named(prefix + "input_layernorm.weight", shape.hidden),
                     .mlp_norm = vector_named(prefix + "post_attention_layernorm.weight", shape.hidden),
                     .gate = matrix_named(prefix + "mlp.gate_proj.weight", shape.mlp, shape.hidden),
                     .up = matrix_named(prefix + "mlp.up_proj.weight", shape.mlp, shape.hidden),
                     .down = matrix_named(prefix + "mlp.down_proj.weight", shape.hidden, shape.mlp)};
  if (kind == LayerKind::deltanet) {
    layer.mixer = lay_out_deltanet(shape, prefix + "linear_attn.");
  } else {
    layer.mixer = lay_out_attention(shape, prefix + "self_attn.");
  }
  return layer;
}

}  // namespace

Checkpoint lay_out(const ModelShape& shape, const std::string& prefix) {
  Checkpoint checkpoint{
      .shape = shape,
      .embedding = matrix_named(prefix + "embed_tokens.weight", shape.vocabulary, shape.hidden),
      .final_norm = vector_named(prefix + "norm.weight", shape.hidden),
      .head = matrix_named("lm_head.weight", shape.vocabulary, shape.hidden)};
  for (const LayerKind kind : shape.layers) {
    const std::string number = std::to_string(checkpoint.layers.size());
    checkpoint.layers.push_back(lay_out_layer(shape, kind, prefix + "layers." + number + "."));
  }
  return checkpoint;
}

}  // namespace deltatune
