#include "runtime/model/config.hpp"

#include "runtime/model/config_fields.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr std::size_t max_config_bytes = 1 << 20;

bool has_filled(const Json& scope, const char* key) { return scope.contains(key) && !scope[key].empty(); }

/// As in transformers, the older key for RoPE's values replaces the newer one whole.
ConfigFields text_fields(const Json& text, const std::string& origin) {
  for (const char* rope : {"rope_scaling", "rope_parameters"}) {
    if (has_filled(text, rope)) return {{&text[rope], &text}, origin};
  }
  return {{&text}, origin};
}

bool is_moe(const Json& root) {
  const Json type = root.value("model_type", Json());
  return type == "qwen3_5_moe" || type == "qwen3_5_moe_text";
}

void refuse_other_models(const ConfigFields& fields, const Json& root) {
  const Json type = root.value("model_type", Json());
  if (!is_moe(root) && type != "qwen3_5" && type != "qwen3_5_text") {
    throw fields.refusal(
        "model_type", type,
        "this architecture is not supported; use a Qwen3.5 checkpoint (qwen3_5 or qwen3_5_moe)");
  }
  if (!is_moe(root) && fields.find("num_experts") != nullptr)
    throw fields.refusal("num_experts", "only the model_type qwen3_5_moe has experts");
  if (has_filled(root, "configuration_files"))
    throw fields.refusal("configuration_files", "give the one that you mean as the model");
}

/// `rope` holds RoPE's values, under either of their keys.
void refuse_scaled_rope(const ConfigFields& rope) {
  rope.expect("rope_type", {"default"});
  rope.expect("type", {"default", "mrope"});  // The older spelling of rope_type.
  rope.expect("factor", {1});
  if (rope.find("full_attention") != nullptr) {
    throw rope.refusal("full_attention",
                       "RoPE by kind of layer is not supported; move these values up into rope_parameters");
  }
}

/// Some engines read RoPE's values beside text_config, and some within it.
void refuse_other_rope_beside(const ConfigFields& inner, const ConfigFields& outer) {
  for (const char* key : {"rope_theta", "partial_rotary_factor"}) {
    if (outer.find(key) != nullptr && inner.find(key) != nullptr && *outer.find(key) != *inner.find(key))
      throw outer.refusal(key, "text_config has another value; keep only the one that you mean, there");
  }
}

std::string read_weights_file(const ConfigFields& fields) {
  constexpr const char* key = "transformers_weights";
  const Json* name = fields.find(key);
  if (name != nullptr && !name->is_string()) throw fields.refusal(key, "it must be a file's name");
  return name == nullptr ? "" : name->get<std::string>();
}

std::vector<LayerKind> read_layer_kinds(const ConfigFields& fields) {
  const int count = fields.size("num_hidden_layers", max_layers);
  const Json* types = fields.find("layer_types");
  if (types == nullptr) return regular_layers(count, fields.size("full_attention_interval", max_count, 4));
  if (!types->is_array() || std::ssize(*types) != count) {
    throw fields.refusal("layer_types", *types,
                         fmt::format("it must list num_hidden_layers ({}) layers", count));
  }
  std::vector<LayerKind> layers;
  for (const Json& type : *types) {
    if (type != "linear_attention" && type != "full_attention") {
      throw fields.refusal("one of layer_types", type,
                           "only linear_attention and full_attention are supported");
    }
    layers.push_back(type == "full_attention" ? LayerKind::attention : LayerKind::deltanet);
  }
  return layers;
}

bool read_tied_head(const ConfigFields& fields, const Json& root) {
  // The head belongs to the outer model, so here the top level wins.
  constexpr const char* key = "tie_word_embeddings";
  const Json* tied = root.contains(key) && !root[key].is_null() ? &root[key] : fields.find(key);
  if (tied != nullptr && !tied->is_boolean()) throw fields.refusal(key, *tied, "it must be true or false");
  return tied != nullptr && tied->get<bool>();
}

void read_experts(const ConfigFields& fields, ModelShape& shape) {
  shape.experts = fields.size("num_experts", max_experts);
  shape.experts_per_token = fields.size("num_experts_per_tok", shape.experts);
  shape.expert_width = fields.size("moe_intermediate_size", max_width);
  fields.expect("norm_topk_prob", {true});
  fields.expect("decoder_sparse_step", {1});
  fields.expect("mlp_only_layers", {Json::array()});
}

ModelShape read_dimensions(const ConfigFields& fields, bool with_experts) {
  ModelShape shape;
  shape.hidden = fields.size("hidden_size", max_width);
  shape.mlp = fields.size(with_experts ? "shared_expert_intermediate_size" : "intermediate_size", max_width);
  if (with_experts) read_experts(fields, shape);
  shape.vocabulary = fields.size("vocab_size", max_count);
  shape.max_positions = fields.size("max_position_embeddings", max_count);
  shape.norm_epsilon = static_cast<float>(fields.number("rms_norm_eps", 0, 1, shape.norm_epsilon));
  shape.layers = read_layer_kinds(fields);

  shape.kv_heads = fields.size("num_key_value_heads", max_heads);
  shape.query_heads = fields.multiple_of("num_attention_heads", max_heads, "num_key_value_heads");
  shape.attention_dim = fields.size("head_dim", max_head_dim, shape.attention_dim);
  const double rotary_factor = fields.number("partial_rotary_factor", 0, 1, 0.25);
  shape.rotary_dim = static_cast<int>(shape.attention_dim * rotary_factor);
  if (shape.rotary_dim % 2 != 0) {
    throw fields.refusal("partial_rotary_factor", rotary_factor, "it must leave an even part of head_dim");
  }
  shape.rope_theta = fields.number("rope_theta", 1, 1e15);

  shape.key_heads = fields.size("linear_num_key_heads", max_heads);
  shape.value_heads = fields.multiple_of("linear_num_value_heads", max_heads, "linear_num_key_heads");
  shape.key_dim = fields.size("linear_key_head_dim", max_head_dim, shape.key_dim);
  shape.value_dim = fields.size("linear_value_head_dim", max_head_dim, shape.value_dim);
  shape.conv_taps = fields.size("linear_conv_kernel_dim", max_taps, shape.conv_taps);
  return shape;
}

}  // namespace

void refuse_other_maths(const Json& settings, const std::string& origin) {
  if (!settings.is_object()) return;
  const ConfigFields fields({&settings}, origin);
  fields.expect("hidden_act", {"silu", "swish"});
  fields.expect("output_gate_type", {"swish", "silu"});
  fields.expect("attn_output_gate", {true});
  fields.expect("is_causal", {true});
  fields.expect("per_layer_config", {Json::object()});
  for (const char* key : {"attention_bias", "mlp_bias", "use_sliding_window"}) fields.expect(key, {false});
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping", "dual_chunk_attention_config"})
    fields.expect(key, {nullptr});
  fields.expect("rope_type", {"default"});
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    if (has_filled(settings, key)) refuse_scaled_rope({{&settings[key]}, origin});
  }
  for (const auto& [key, value] : settings.get_ref<const Json::object_t&>()) {
    if (names_a_weight_transform(key) && value != false && !value.empty())
      throw fields.refusal(excerpt(key).c_str(), value, other_maths_advice);
  }
}

ModelConfig read_config(const std::filesystem::path& path) {
  const Json root = read_json(path, max_config_bytes);
  if (!root.is_object()) throw bad_input("{}: a model's config must be a JSON object", path.string());
  const Json& text = has_filled(root, "text_config") ? root["text_config"] : root;
  const ConfigFields inner = text_fields(text, path), outer({&root}, path), either({&text, &root}, path);
  refuse_other_models(either, root);
  const Quantisation quantisation = read_quantisation(either);
  refuse_other_maths(text, path);
  refuse_other_maths(root, path);
  refuse_other_rope_beside(inner, text_fields(root, path));
  if (has_filled(text, "rope_scaling") && has_filled(text, "rope_parameters") &&
      inner.find("rope_theta") == nullptr)
    throw inner.refusal("rope_scaling", "it replaces rope_parameters and has no rope_theta; remove it");

  ModelConfig config{.shape = read_dimensions(inner, is_moe(root)), .weights_file = read_weights_file(outer)};
  config.quantisation = quantisation;
  config.shape.tied_head = read_tied_head(either, root);
  const Json* mtp_layers = inner.find("mtp_num_hidden_layers");
  config.declares_mtp_block = mtp_layers != nullptr && *mtp_layers == 1;
  inner.collect_ids("eos_token_id", config.end_tokens);
  if (&text != &root) outer.collect_ids("eos_token_id", config.end_tokens);
  return config;
}

}  // namespace deltatune
