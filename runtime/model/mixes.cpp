#include "runtime/model/mixes.hpp"

#include <array>

namespace deltatune {
namespace {

using Type = WeightType;

/// The type of a matrix in one of a model's layers.
using ByLayer = WeightType (*)(std::size_t layer, std::size_t layers);

template <WeightType Always>
WeightType always(std::size_t /*layer*/, std::size_t /*layers*/) {
  return Always;
}

/// Finer in the first and last eighth of the layers, and in every third between.
WeightType q4_k_or_q6_k(std::size_t layer, std::size_t layers) {
  const std::size_t eighth = layers / 8;
  return layer < eighth || layer >= 7 * layers / 8 || (layer - eighth) % 3 == 2 ? Type::q6_k : Type::q4_k;
}

/// A quantiser's recipe: the matrices that matter most get finer types.
struct Mix {
  std::string_view name;
  WeightType usual;
  WeightType head = usual;
  WeightType embedding = usual;  ///< Unless it is the head too.
  WeightType query_and_key = usual;
  WeightType attention_out = usual;
  WeightType gates = usual;  ///< DeltaNet's beta and alpha.
  ByLayer value;             ///< Also DeltaNet's qkv and z.
  ByLayer down;
};

/// All but the last as llama-quantize has them, and the last as Qwen's FP8 checkpoints do.
constexpr std::array mixes{
    Mix{.name = "q8_0", .usual = Type::q8_0, .value = always<Type::q8_0>, .down = always<Type::q8_0>},
    Mix{.name = "q4_k_m",
        .usual = Type::q4_k,
        .head = Type::q6_k,
        .value = q4_k_or_q6_k,
        .down = q4_k_or_q6_k},
    Mix{.name = "q3_k_m",
        .usual = Type::q3_k,
        .head = Type::q6_k,
        .attention_out = Type::q4_k,
        .value = [](std::size_t layer, std::size_t) { return layer < 2 ? Type::q5_k : Type::q4_k; },
        .down = [](std::size_t layer,
                   std::size_t layers) { return layer < layers / 16 ? Type::q5_k : Type::q4_k; }},
    Mix{.name = "q2_k",
        .usual = Type::q2_k,
        .head = Type::q6_k,
        .attention_out = Type::q3_k,
        .value = always<Type::q4_k>,
        .down = always<Type::q3_k>},
    Mix{.name = "iq3_xxs",
        .usual = Type::iq3_xxs,
        .head = Type::q5_k,
        .embedding = Type::iq3_s,
        .query_and_key = Type::iq2_s,
        .attention_out = Type::iq3_s,
        .value = always<Type::q4_k>,
        .down = always<Type::iq3_xxs>},
    Mix{.name = "fp8",
        .usual = Type::fp8,
        .head = Type::bf16,
        .embedding = Type::bf16,
        .gates = Type::bf16,
        .value = always<Type::fp8>,
        .down = always<Type::fp8>}};

ModelShape mixed(ModelShape shape, const Mix& mix) {
  shape.interleaved_heads = is_in_gguf(mix.usual);
  shape.types = {.embedding = shape.tied_head ? mix.head : mix.embedding, .head = mix.head};
  const std::size_t layers = shape.layers.size();
  for (std::size_t i = 0; i < layers; ++i) {
    const WeightType value = mix.value(i, layers);
    // Files with experts keep z apart from qkv.
    LayerTypes layer{.in = {value, shape.experts > 0 ? mix.usual : value, mix.gates, mix.gates},
                     .out = mix.usual,
                     .gate = mix.usual,
                     .up = mix.usual,
                     .down = mix.down(i, layers)};
    if (shape.layers[i] == LayerKind::attention) {
      layer.in = {mix.query_and_key, mix.query_and_key, value};
      layer.out = mix.attention_out;
    }
    if (shape.experts > 0) layer.experts = {layer.gate, layer.up, layer.down};
    shape.types.layers.push_back(layer);
  }
  return shape;
}

}  // namespace

std::optional<ModelShape> with_mix(const ModelShape& shape, std::string_view name) {
  const auto* mix = std::ranges::find(mixes, name, &Mix::name);
  return mix != mixes.end() ? std::optional(mixed(shape, *mix)) : std::nullopt;
}

}  // namespace deltatune
