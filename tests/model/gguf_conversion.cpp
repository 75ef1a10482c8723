#include <fmt/core.h>

#include <cmath>

#include "tests/model/gguf_draft.hpp"

namespace deltatune {
namespace {

class Converter {
 public:
  explicit Converter(const Checkpoint& model) : shape_(model.shape) {
    describe();
    add("token_embd.weight", model.embedding);
    add_norm("output_norm.weight", model.final_norm);
    if (!shape_.tied_head) add("output.weight", model.head);
    for (std::size_t i = 0; i < model.layers.size(); ++i) {
      const LayerTensors& layer = model.layers[i];
      prefix_ = fmt::format("blk.{}.", i);
      add_norm("attn_norm.weight", layer.mixer_norm);
      add_norm("post_attention_norm.weight", layer.mlp_norm);
      add("ffn_gate.weight", layer.gate);
      add("ffn_up.weight", layer.up);
      add("ffn_down.weight", layer.down);
      std::visit([&](const auto& mixer) { add_mixer(mixer); }, layer.mixer);
    }
  }

  GgufDraft draft;

 private:
  void describe() {
    draft.metadata = {{"general.architecture", "qwen35"},
                      {"qwen35.block_count", shape_.layers.size()},
                      {"qwen35.context_length", shape_.max_positions},
                      {"qwen35.embedding_length", shape_.hidden},
                      {"qwen35.feed_forward_length", shape_.mlp},
                      {"qwen35.attention.head_count", shape_.query_heads},
                      {"qwen35.attention.head_count_kv", shape_.kv_heads},
                      {"qwen35.attention.key_length", shape_.attention_dim},
                      {"qwen35.attention.layer_norm_rms_epsilon", shape_.norm_epsilon},
                      {"qwen35.rope.freq_base", shape_.rope_theta},
                      {"qwen35.rope.dimension_count", shape_.rotary_dim},
                      {"qwen35.ssm.conv_kernel", shape_.conv_taps},
                      {"qwen35.ssm.state_size", shape_.key_dim},
                      {"qwen35.ssm.group_count", shape_.key_heads},
                      {"qwen35.ssm.time_step_rank", shape_.value_heads}};
    for (const LayerKind kind : shape_.layers) {
      draft.metadata["qwen35.attention.recurrent_layers"].push_back(kind == LayerKind::deltanet);
    }
  }

  void add_mixer(const AttentionTensors& mixer) {
    add("attn_q.weight", mixer.query);
    add("attn_k.weight", mixer.key);
    add("attn_v.weight", mixer.value);
    add("attn_output.weight", mixer.out);
    add_norm("attn_q_norm.weight", mixer.query_norm);
    add_norm("attn_k_norm.weight", mixer.key_norm);
  }

  void add_mixer(const DeltaNetTensors& mixer) {
    const auto add_reordered = [&](const char* name, const Tensor& tensor, std::size_t rows_per_head) {
      add(name, tensor, reordered(tensor.values(), tensor.size(), rows_per_head * tensor.columns));
    };
    add_reordered("attn_qkv.weight", mixer.qkv, shape_.value_dim);
    add_reordered("attn_gate.weight", mixer.z, shape_.value_dim);
    add_reordered("ssm_conv1d.weight", mixer.conv, shape_.value_dim);
    add_reordered("ssm_beta.weight", mixer.beta, 1);
    add_reordered("ssm_alpha.weight", mixer.alpha, 1);
    add("ssm_out.weight", mixer.out, reordered(mixer.out.values(), mixer.out.columns, shape_.value_dim));
    add("ssm_dt.bias", mixer.dt_bias, reordered(mixer.dt_bias.values(), shape_.value_heads, 1));
    add("ssm_norm.weight", mixer.norm);
    std::vector<float> rates = reordered(mixer.a_log.values(), shape_.value_heads, 1);
    for (float& rate : rates) rate = -std::exp(rate);
    add("ssm_a", mixer.a_log, rates);
  }

  /// Every `period` of the values ends with the value heads, each of `head_size`.
  [[nodiscard]] std::vector<float> reordered(const std::vector<float>& values, std::size_t period,
                                             std::size_t head_size) const {
    const std::size_t keys = shape_.key_heads, heads = shape_.value_heads;
    std::vector<float> result = values;
    for (std::size_t first = period - heads * head_size; first < values.size(); first += period) {
      for (std::size_t g = 0; g < heads; ++g) {
        const std::size_t original = g % keys * (heads / keys) + g / keys;
        std::copy_n(&values[first + original * head_size], head_size, &result[first + g * head_size]);
      }
    }
    return result;
  }

  void add_norm(const char* name, const Tensor& norm) {
    std::vector<float> scales = norm.values();
    for (float& scale : scales) scale += 1;
    add(name, norm, scales);
  }

  void add(const char* name, const Tensor& tensor) { add(name, tensor, tensor.values()); }

  void add(const char* name, const Tensor& tensor, const std::vector<float>& values) {
    draft.tensors[prefix_ + name] = {
        0,
        tensor.rows,
        tensor.columns,
        {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}};
  }

  const ModelShape& shape_;
  std::string prefix_;
};

}  // namespace

GgufDraft GgufDraft::convert(const Checkpoint& model) { return Converter(model).draft; }

ModelShape small_grouped_shape() {
  return {.hidden = 8,
          .mlp = 4,
          .vocabulary = 6,
          .max_positions = 64,
          .tied_head = false,
          .layers = {LayerKind::attention, LayerKind::deltanet},
          .query_heads = 2,
          .kv_heads = 1,
          .attention_dim = 4,
          .rotary_dim = 2,
          .key_heads = 2,
          .value_heads = 6,
          .key_dim = 3,
          .value_dim = 3};
}

Json small_tokenizer_metadata() {
  return Json::parse(R"({"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "qwen35",
      "tokenizer.ggml.tokens": ["a", "b", "ab", "<e>", "[PAD4]"], "tokenizer.ggml.token_type": [1, 1, 1, 3, 5],
      "tokenizer.ggml.merges": ["a b"], "tokenizer.ggml.eos_token_id": 3})");
}

}  // namespace deltatune
