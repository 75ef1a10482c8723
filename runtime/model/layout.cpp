#include "runtime/model/layout.hpp"

namespace deltatune {
namespace {

constexpr LayerTypes all_bf16 = [] {
  using enum WeightType;
  return LayerTypes{{bf16, bf16, bf16, bf16}, bf16, bf16, bf16, bf16, {bf16, bf16, bf16}};
}();

Tensor matrix_named(std::string name, int rows, int columns, WeightType type = WeightType::f32) {
  return {.name = std::move(name),
          .type = type,
          .rows = static_cast<std::size_t>(rows),
          .columns = static_cast<std::size_t>(columns)};
}

Tensor vector_named(std::string name, int size) { return matrix_named(std::move(name), 1, size); }

DeltaNetTensors lay_out_deltanet(const ModelShape& shape, const LayerTypes& types,
                                 const std::string& prefix) {
  const int values = shape.value_heads * shape.value_dim;
  return {
      .qkv = matrix_named(prefix + "in_proj_qkv.weight", shape.conv_channels(), shape.hidden, types.in[0]),
      .z = matrix_named(prefix + "in_proj_z.weight", values, shape.hidden, types.in[1]),
      .beta = matrix_named(prefix + "in_proj_b.weight", shape.value_heads, shape.hidden, types.in[2]),
      .alpha = matrix_named(prefix + "in_proj_a.weight", shape.value_heads, shape.hidden, types.in[3]),
      .conv = matrix_named(prefix + "conv1d.weight", shape.conv_channels(), shape.conv_taps),
      .a_log = vector_named(prefix + "A_log", shape.value_heads),
      .dt_bias = vector_named(prefix + "dt_bias", shape.value_heads),
      .norm = vector_named(prefix + "norm.weight", shape.value_dim),
      .out = matrix_named(prefix + "out_proj.weight", shape.hidden, values, types.out)};
}

AttentionTensors lay_out_attention(const ModelShape& shape, const LayerTypes& types,
                                   const std::string& prefix) {
  const int queries = shape.query_heads * shape.attention_dim;
  const int keys = shape.kv_heads * shape.attention_dim;
  return {.query = matrix_named(prefix + "q_proj.weight", 2 * queries, shape.hidden, types.in[0]),
          .key = matrix_named(prefix + "k_proj.weight", keys, shape.hidden, types.in[1]),
          .value = matrix_named(prefix + "v_proj.weight", keys, shape.hidden, types.in[2]),
          .query_norm = vector_named(prefix + "q_norm.weight", shape.attention_dim),
          .key_norm = vector_named(prefix + "k_norm.weight", shape.attention_dim),
          .out = matrix_named(prefix + "o_proj.weight", shape.hidden, queries, types.out)};
}

/// No file has the names of the last three: it fuses gate and up, or has an expert's number before each.
ExpertTensors lay_out_experts(const ModelShape& shape, const ExpertTypes& types, const std::string& prefix) {
  const auto stack = [&](const char* name, int rows, int columns, WeightType type) {
    Tensor tensor = matrix_named(prefix + "experts." + name, rows, columns, type);
    tensor.rows *= shape.experts;
    return tensor;
  };
  return {.per_token = shape.experts_per_token,
          .router = matrix_named(prefix + "gate.weight", shape.experts, shape.hidden),
          .shared_gate = vector_named(prefix + "shared_expert_gate.weight", shape.hidden),
          .gate = stack("gate_proj.weight", shape.expert_width, shape.hidden, types.gate),
          .up = stack("up_proj.weight", shape.expert_width, shape.hidden, types.up),
          .down = stack("down_proj.weight", shape.hidden, shape.expert_width, types.down)};
}

LayerTensors lay_out_layer(const ModelShape& shape, LayerKind kind, const LayerTypes& types,
                           const std::string& prefix) {
  const std::string mlp = prefix + (shape.experts > 0 ? "mlp.shared_expert." : "mlp.");
  LayerTensors layer{.mixer_norm = vector_named(prefix + "input_layernorm.weight", shape.hidden),
                     .mlp_norm = vector_named(prefix + "post_attention_layernorm.weight", shape.hidden),
                     .gate = matrix_named(mlp + "gate_proj.weight", shape.mlp, shape.hidden, types.gate),
                     .up = matrix_named(mlp + "up_proj.weight", shape.mlp, shape.hidden, types.up),
                     .down = matrix_named(mlp + "down_proj.weight", shape.hidden, shape.mlp, types.down)};
  if (shape.experts > 0) layer.experts = lay_out_experts(shape, types.experts, prefix + "mlp.");
  if (kind == LayerKind::deltanet) {
    layer.mixer = lay_out_deltanet(shape, types, prefix + "linear_attn.");
  } else {
    layer.mixer = lay_out_attention(shape, types, prefix + "self_attn.");
  }
  return layer;
}

}  // namespace

Checkpoint lay_out(const ModelShape& shape, const std::string& prefix) {
  Checkpoint checkpoint{
      .shape = shape,
      .embedding =
          matrix_named(prefix + "embed_tokens.weight", shape.vocabulary, shape.hidden, shape.types.embedding),
      .final_norm = vector_named(prefix + "norm.weight", shape.hidden),
      .head = matrix_named("lm_head.weight", shape.vocabulary, shape.hidden, shape.types.head)};
  for (const LayerKind kind : shape.layers) {
    const int number = static_cast<int>(checkpoint.layers.size());
    const LayerTypes types = shape.types_of(number).value_or(all_bf16);
    checkpoint.layers.push_back(
        lay_out_layer(shape, kind, types, prefix + "layers." + std::to_string(number) + "."));
  }
  if (shape.mtp) checkpoint.mtp = lay_out_mtp_block(shape, *shape.mtp);
  return checkpoint;
}

Tensor fused_gate_and_up(const ExpertTensors& experts) {
  return {.rows = 2 * experts.gate.rows, .columns = experts.gate.columns};
}

void split_gate_and_up(const Tensor& fused, ExpertTensors& experts) {
  const std::size_t sections = 2 * experts.router.rows;
  for (std::size_t i = 0; i < sections; ++i)
    (i % 2 == 0 ? experts.gate : experts.up).add_section(fused.section(i, sections));
}

MtpBlock lay_out_mtp_block(const ModelShape& shape, const MtpTypes& types) {
  return {
      .types = types,
      .embedding_norm = vector_named("mtp.pre_fc_norm_embedding.weight", shape.hidden),
      .hidden_norm = vector_named("mtp.pre_fc_norm_hidden.weight", shape.hidden),
      .in = matrix_named("mtp.fc.weight", shape.hidden, 2 * shape.hidden, types.in),
      .layer = lay_out_layer(shape, LayerKind::attention, types.layer.value_or(all_bf16), "mtp.layers.0."),
      .norm = vector_named("mtp.norm.weight", shape.hidden)};
}

}  // namespace deltatune
