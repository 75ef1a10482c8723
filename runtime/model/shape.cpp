#include "runtime/model/shape.hpp"

#include <array>

#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

struct Release {
  std::string_view size;
  int hidden, mlp, layers, query_heads, kv_heads, value_heads;
  bool tied_head;
};

constexpr std::array<Release, 5> releases{{{"0.8b", 1024, 3584, 24, 8, 2, 16, true},
                                           {"2b", 2048, 6144, 24, 8, 2, 16, true},
                                           {"4b", 2560, 9216, 32, 16, 4, 32, true},
                                           {"9b", 4096, 12288, 32, 16, 4, 32, false},
                                           {"27b", 5120, 17408, 64, 24, 4, 48, false}}};

/// A quantiser's recipe: the matrices that matter most get the finer type.
struct Mix {
  std::string_view name;
  WeightType usual, fine;
};

constexpr std::array<Mix, 2> mixes{
    {{"q4_k_m", WeightType::q4_k, WeightType::q6_k}, {"q8_0", WeightType::q8_0, WeightType::q8_0}}};

ModelShape shape_of(const Release& release) {
  return {.hidden = release.hidden,
          .mlp = release.mlp,
          .vocabulary = 248320,
          .max_positions = 262144,
          .tied_head = release.tied_head,
          .layers = regular_layers(release.layers, 4),
          .query_heads = release.query_heads,
          .kv_heads = release.kv_heads,
          .key_heads = 16,
          .value_heads = release.value_heads};
}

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

std::vector<LayerKind> regular_layers(int count, int attention_interval) {
  std::vector<LayerKind> layers;
  for (int number = 1; number <= count; ++number) {
    layers.push_back(number % attention_interval == 0 ? LayerKind::attention : LayerKind::deltanet);
  }
  return layers;
}

std::optional<ModelShape> released_shape(std::string_view name) {
  const std::string typed = lower_case(name);
  for (const Release& release : releases) {
    if (typed == release.size) return shape_of(release);
    for (const Mix& mix : mixes) {
      if (typed == std::string(release.size).append(":").append(mix.name))
        return mixed(shape_of(release), mix);
    }
  }
  return std::nullopt;
}

}  // namespace deltatune
