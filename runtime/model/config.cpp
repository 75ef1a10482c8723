#include "runtime/model/config.hpp"

#include <initializer_list>
#include <optional>
#include <string>

#include "runtime/support/errors.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

// Far beyond any real model, and small enough that no width overflows an int.
constexpr std::size_t max_config_bytes = 1 << 20;
constexpr int max_layers = 1024;
constexpr int max_heads = 1024;
constexpr int max_head_dim = 4096;
constexpr int max_taps = 64;
constexpr int max_width = 1 << 20;
constexpr int max_count = 1 << 24;

/// The values of a config, wherever the release at hand keeps them.
class ConfigFields {
 public:
  ConfigFields(const Json& root, std::string origin) : origin_(std::move(origin)) {
    if (!root.is_object()) throw bad_input("{}: a model's config must be a JSON object", origin_);
    const Json& text = root.contains("text_config") ? root["text_config"] : root;
    for (const char* rope : {"rope_scaling", "rope_parameters"}) {
      if (text.contains(rope)) scopes_.push_back(&text[rope]);
    }
    scopes_.insert(scopes_.end(), {&text, &root});
  }

  /// Null counts as absent.
  [[nodiscard]] const Json* find(const char* key) const {
    for (const Json* scope : scopes_) {
      if (scope->contains(key) && !(*scope)[key].is_null()) return &(*scope)[key];
    }
    return nullptr;
  }

  [[nodiscard]] Error refusal(const char* key, const Json& value, std::string_view reason) const {
    return bad_input("{}: {} is {}: {}", origin_, key, excerpt(value.dump()), reason);
  }

  [[nodiscard]] double number(const char* key, double low, double high, std::optional<double> usual) const {
    const Json* value = find(key);
    if (value == nullptr && usual) return *usual;
    if (value == nullptr) throw bad_input("{}: {} is missing", origin_, key);
    if (!value->is_number() || value->get<double>() < low || value->get<double>() > high) {
      throw refusal(key, *value, fmt::format("it must be a number from {} to {}", low, high));
    }
    return value->get<double>();
  }

  [[nodiscard]] int size(const char* key, int limit, std::optional<double> usual = {}) const {
    const double value = number(key, 1, limit, usual);
    if (value != static_cast<int>(value)) throw refusal(key, value, "it must be a whole number");
    return static_cast<int>(value);
  }

  void expect(const char* key, std::initializer_list<Json> supported) const {
    const Json* value = find(key);
    if (value != nullptr && std::find(supported.begin(), supported.end(), *value) == supported.end()) {
      throw refusal(key, *value, fmt::format("only {} is supported", supported.begin()->dump()));
    }
  }

  void expect_multiple(const char* key, int value, const char* other_key, int other) const {
    if (value % other != 0) {
      throw refusal(key, value, fmt::format("it must be a multiple of {}, which is {}", other_key, other));
    }
  }

 private:
  std::string origin_;
  std::vector<const Json*> scopes_;  ///< Innermost first.
};

void refuse_other_models(const ConfigFields& fields, const Json& root) {
  const Json type = root.value("model_type", Json());
  if (fields.find("num_experts") != nullptr || type == "qwen3_5_moe" || type == "qwen3_5_moe_text") {
    throw fields.refusal("model_type", type,
                         "mixture-of-experts (MoE) models are not supported; use a dense Qwen3.5 checkpoint");
  }
  if (type != "qwen3_5" && type != "qwen3_5_text") {
    throw fields.refusal("model_type", type,
                         "this architecture is not supported; use a dense Qwen3.5 checkpoint (qwen3_5)");
  }
  for (const char* key : {"quantization_config", "quantization"}) {
    if (const Json* scheme = fields.find(key)) {
      throw fields.refusal(key, scheme->contains("quant_method") ? (*scheme)["quant_method"] : *scheme,
                           "quantised checkpoints are not supported; use the BF16, F16 or F32 release");
    }
  }
  fields.expect("hidden_act", {"silu", "swish"});
  fields.expect("output_gate_type", {"swish", "silu"});
  fields.expect("attention_bias", {false});
  fields.expect("attn_output_gate", {true});
  fields.expect("rope_type", {"default"});
  fields.expect("type", {"default", "mrope"});  // The older spelling of rope_type.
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

ModelShape read_dimensions(const ConfigFields& fields) {
  ModelShape shape;
  shape.hidden = fields.size("hidden_size", max_width);
  shape.mlp = fields.size("intermediate_size", max_width);
  shape.vocabulary = fields.size("vocab_size", max_count);
  shape.max_positions = fields.size("max_position_embeddings", max_count);
  shape.norm_epsilon = static_cast<float>(fields.number("rms_norm_eps", 0, 1, shape.norm_epsilon));
  shape.layers = read_layer_kinds(fields);

  shape.query_heads = fields.size("num_attention_heads", max_heads);
  shape.kv_heads = fields.size("num_key_value_heads", max_heads);
  fields.expect_multiple("num_attention_heads", shape.query_heads, "num_key_value_heads", shape.kv_heads);
  shape.attention_dim = fields.size("head_dim", max_head_dim, shape.attention_dim);
  const double rotary_factor = fields.number("partial_rotary_factor", 0, 1, 0.25);
  shape.rotary_dim = static_cast<int>(shape.attention_dim * rotary_factor);
  if (shape.rotary_dim % 2 != 0) {
    throw fields.refusal("partial_rotary_factor", rotary_factor, "it must leave an even part of head_dim");
  }
  shape.rope_theta = fields.number("rope_theta", 1, 1e15, std::nullopt);

  shape.key_heads = fields.size("linear_num_key_heads", max_heads);
  shape.value_heads = fields.size("linear_num_value_heads", max_heads);
  fields.expect_multiple("linear_num_value_heads", shape.value_heads, "linear_num_key_heads",
                         shape.key_heads);
  shape.key_dim = fields.size("linear_key_head_dim", max_head_dim, shape.key_dim);
  shape.value_dim = fields.size("linear_value_head_dim", max_head_dim, shape.value_dim);
  shape.conv_taps = fields.size("linear_conv_kernel_dim", max_taps, shape.conv_taps);
  return shape;
}

std::vector<int> read_end_tokens(const ConfigFields& fields) {
  const Json* given = fields.find("eos_token_id");
  if (given == nullptr) return {};
  std::vector<int> tokens;
  for (const Json& token : *given) {  // A lone number iterates as itself.
    if (!token.is_number_unsigned() || token.get<double>() > max_count) {
      throw fields.refusal("eos_token_id", *given, "it must be a token id or a list of them");
    }
    tokens.push_back(token.get<int>());
  }
  return tokens;
}

}  // namespace

ModelConfig read_config(const std::filesystem::path& path) {
  const Json root = read_json(path, max_config_bytes);
  const ConfigFields fields(root, path.string());
  refuse_other_models(fields, root);
  ModelConfig config{read_dimensions(fields), read_end_tokens(fields)};
  config.shape.tied_head = read_tied_head(fields, root);
  return config;
}

}  // namespace deltatune
