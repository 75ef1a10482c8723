#include "runtime/model/mixes.hpp"

#include <array>

namespace deltatune {
namespace {

/// A quantiser's recipe: the matrices that matter most get the finer type.
struct Mix {
  std::string_view name;
  WeightType usual, fine;
};

constexpr std::array<Mix, 2> mixes{
    {{"q4_k_m", WeightType::q4_k, WeightType::q6_k}, {"q8_0", WeightType::q8_0, WeightType::q8_0}}};

/// As a GGUF file of that mix has it: finer in the first and last eighth of the layers, and in every third
/// between.
ModelShape mixed(ModelShape shape, const Mix& mix) {
  shape.interleaved_heads = true;
  shape.types = {.embedding = shape.tied_head ? mix.fine : mix.usual, .head = mix.fine};
  const std::size_t eighth = shape.layers.size() / 8;
  for (std::size_t i = 0; i < shape.layers.size(); ++i) {
    const WeightType usual = mix.usual;
    const WeightType varied = i < eighth || i >= 7 * eighth || (i - eighth) % 3 == 2 ? mix.fine : usual;
    LayerTypes layer{
        .in = {varied, varied, usual, usual}, .out = usual, .gate = usual, .up = usual, .down = varied};
    if (shape.layers[i] == LayerKind::attention) layer.in = {usual, usual, varied};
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
