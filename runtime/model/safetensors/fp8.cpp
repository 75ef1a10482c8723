#include "runtime/model/safetensors/fp8.hpp"

#include <algorithm>

#include "runtime/model/safetensors/shards.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

using Extents = std::vector<std::size_t>;

constexpr std::size_t fp8_tile = block_size(WeightType::fp8).weights;
constexpr const char* formats_that_work =
    "use a GGUF file such as Q4_K_M, or the model's FP8 or BF16 release";

Json member_of(const Json& object, const char* key) {
  return object.is_object() ? object.value(key, Json()) : Json();
}

/// compressed-tensors describes many schemes, and one checkpoint may mix them.
void refuse_all_but_fp8(const Json& scheme, const std::string& origin) {
  const auto refusal = [&](const char* key, const Json& value) {
    return ConfigFields({}, origin, "quantization_config's ")
        .refusal(key, value, fmt::format("only symmetric FP8 weights are supported; {}", formats_that_work));
  };
  if (const Json format = member_of(scheme, "format");
      format != "float-quantized" && format != "naive-quantized")
    throw refusal("format", format);
  for (const char* key : {"transform_config", "sparsity_config"}) {
    const Json value = member_of(scheme, key);
    if (!value.empty() && member_of(value, "format") != "dense") throw refusal(key, value);
  }
  for (const Json& group : member_of(scheme, "config_groups")) {
    const Json weights = member_of(group, "weights");
    if (member_of(weights, "type") != "float" || member_of(weights, "num_bits") != 8 ||
        member_of(weights, "symmetric") == false)
      throw refusal("weights", weights);
  }
}

/// The rows and columns that one scale serves, if a matrix's scales may have this shape.
std::optional<std::pair<std::size_t, std::size_t>> tile_of(const Extents& shape, const Extents& in_tiles,
                                                           std::size_t rows, std::size_t columns,
                                                           Quantisation quantisation) {
  if (shape == in_tiles) return std::pair(fp8_tile, fp8_tile);
  if (quantisation == Quantisation::fp8_in_tiles) return std::nullopt;
  if (shape == Extents{rows, 1} || shape == Extents{rows}) return std::pair(1, columns);
  if (std::ranges::count(shape, 1U) == std::ssize(shape)) return std::pair(rows, columns);
  return std::nullopt;
}

}  // namespace

Quantisation read_quantisation(const ConfigFields& fields) {
  const std::string advice =
      fmt::format("of quantised safetensors only FP8 is supported; {}", formats_that_work);
  if (fields.find("quantization") != nullptr) throw fields.refusal("quantization", advice);
  const Json* scheme = fields.find("quantization_config");
  if (scheme == nullptr) return Quantisation::none;

  const Json method = member_of(*scheme, "quant_method");
  if (method == "compressed-tensors") {
    refuse_all_but_fp8(*scheme, fields.origin());
    return Quantisation::fp8;
  }
  if (method != "fp8")
    throw fields.refusal("quantization_config", method.is_null() ? *scheme : method, advice);
  const ConfigFields own({scheme}, fields.origin());
  own.expect("fmt", {"e4m3"});
  own.expect("weight_block_size", {Json::array({fp8_tile, fp8_tile})});
  return own.find("weight_block_size") != nullptr ? Quantisation::fp8_in_tiles : Quantisation::fp8;
}

std::string bind_scales(Shards& shards, Quantisation quantisation, Tensor& weights, std::size_t matrices) {
  const auto refusal = [&](const std::string& name, const std::string& fault) {
    return bad_input("{}: tensor {} {}", shards.listing().string(), name, fault);
  };
  const std::size_t rows = weights.rows / matrices;
  if (weights.columns > fp8_tile && weights.columns % fp8_tile != 0) {
    throw refusal(weights.name, fmt::format("has rows of {}, and FP8 needs a multiple of {}; save it in BF16",
                                            weights.columns, fp8_tile));
  }

  // Despite its name, transformers' weight_scale_inv multiplies, as compressed-tensors' weight_scale does.
  std::string name = weights.name + "_scale";
  if (!shards.contains(name)) name += "_inv";
  const StoredTensor& stored = shards.stored(name);
  const auto type = parse_data_type(stored.type);
  if (!type)
    throw refusal(name, fmt::format("is {}, but scales must be BF16, F16 or F32", excerpt(stored.type)));

  Extents shape = stored.shape;
  const bool is_stacked = matrices > 1 && !shape.empty() && shape.front() == matrices;
  if (is_stacked) shape.erase(shape.begin());
  const Extents in_tiles{(rows - 1) / fp8_tile + 1, (weights.columns - 1) / fp8_tile + 1};
  const auto tile = tile_of(shape, in_tiles, rows, weights.columns, quantisation);
  if (!tile || (matrices > 1 && !is_stacked)) {
    throw refusal(name,
                  fmt::format("has shape {}, but each matrix of {} by {} calls for {}{}",
                              describe_shape(stored.shape), rows, weights.columns, describe_shape(in_tiles),
                              quantisation == Quantisation::fp8 ? ", a scale a row, or one in all" : ""));
  }
  const auto bytes = std::as_bytes(std::span(stored.bytes));
  if (!all_finite(*type, bytes))
    throw refusal(name, "holds a scale that is not finite; fetch the file again");

  for (std::size_t matrix = 0; matrix < matrices; ++matrix)
    weights.scales.push_back(
        {weight_type_of(*type), &bytes[bytes.size() / matrices * matrix], tile->first, tile->second});
  return name;
}

std::vector<float> widen_if_narrow(Tensor& weights) {
  if (weights.columns >= fp8_tile) return {};
  std::vector<std::byte> block(bytes_of(WeightType::fp8, fp8_tile));
  std::vector<float> values;
  std::array<float, fp8_tile> decoded{};
  for (std::size_t row = 0; row < weights.rows; ++row) {
    weights.copy_blocks(row, block.data());
    decode(WeightType::fp8, block.data(), decoded);
    std::copy_n(decoded.begin(), weights.columns, std::back_inserter(values));
  }
  weights.type = WeightType::f32;
  weights.data = reinterpret_cast<const std::byte*>(values.data());
  weights.scales.clear();
  return values;
}

bool is_activation_scale(std::string_view name) {
  return std::ranges::any_of(
      std::array{".input_scale", ".activation_scale", ".q_scale", ".k_scale", ".v_scale"},
      [&](const char* end) { return name.ends_with(end); });
}

LayerTypes types_of(const LayerTensors& layer) {
  LayerTypes types{.gate = layer.gate.type, .up = layer.up.type, .down = layer.down.type};
  if (const auto* mixer = std::get_if<DeltaNetTensors>(&layer.mixer)) {
    types.in = {mixer->qkv.type, mixer->z.type, mixer->beta.type, mixer->alpha.type};
    types.out = mixer->out.type;
  }
  if (const auto* mixer = std::get_if<AttentionTensors>(&layer.mixer)) {
    types.in = {mixer->query.type, mixer->key.type, mixer->value.type};
    types.out = mixer->out.type;
  }
  if (layer.experts)
    types.experts = {layer.experts->gate.type, layer.experts->up.type, layer.experts->down.type};
  return types;
}

}  // namespace deltatune
