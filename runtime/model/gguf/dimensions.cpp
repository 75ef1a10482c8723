#include "runtime/model/gguf/dimensions.hpp"

#include <algorithm>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

void refuse_other_files(const Gguf& gguf) {
  const ConfigFields fields = gguf.fields();
  const Json kind = gguf.metadata.value("general.type", Json("model"));
  const Json architecture = gguf.metadata.value("general.architecture", Json());
  const auto not_a_model = [&](const char* what) {
    return bad_input("{} is {}, not a model; give the model's own GGUF file", gguf.origin, what);
  };
  if (kind == "mmproj" || architecture == "clip") throw not_a_model("a vision encoder (mmproj)");
  if (kind == "imatrix") throw not_a_model("an importance matrix (imatrix)");
  if (kind == "adapter") {
    throw bad_input(
        "{} is a LoRA adapter; merge it into its model with llama-export-lora, and give the result",
        gguf.origin);
  }
  if (architecture == "qwen35moe" || gguf.metadata.value("qwen35.expert_count", Json(0)) != 0) {
    throw fields.refusal(architecture == "qwen35" ? "qwen35.expert_count" : "general.architecture",
                         "mixture-of-experts (MoE) models are not supported; use a dense Qwen3.5 model");
  }
  if (architecture != "qwen35") {
    throw fields.refusal("general.architecture",
                         "this architecture is not supported; use a dense Qwen3.5 model (qwen35)");
  }
  const auto has_tensor_with = [&](std::string_view part) {
    return std::any_of(gguf.tensors.begin(), gguf.tensors.end(),
                       [&](const auto& entry) { return entry.first.find(part) != std::string_view::npos; });
  };
  if (has_tensor_with(".nextn.") &&
      (gguf.tensors.contains("blk.0.nextn.eh_proj.weight") || !has_tensor_with("blk.0."))) {
    throw not_a_model("a multi-token prediction (MTP) block");
  }
  fields.expect("qwen35.rope.scaling.type", {"none"});
  if (fields.find("qwen35.rope.scaling.type") == nullptr) fields.expect("qwen35.rope.scaling.factor", {1, 0});
  fields.expect("qwen35.attention.causal", {true});
}

/// The blocks that follow the layers predict further tokens, and are left out.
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

}  // namespace

ModelShape dimensions_of(const Gguf& gguf) {
  refuse_other_files(gguf);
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

  shape.kv_heads = fields.size("qwen35.attention.head_count_kv", max_heads);
  shape.query_heads =
      fields.multiple_of("qwen35.attention.head_count", max_heads, "qwen35.attention.head_count_kv");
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
  shape.interleaved_heads = true;
  return shape;
}

}  // namespace deltatune
