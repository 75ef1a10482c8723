#include "runtime/model/shape.hpp"

#include <array>

#include "runtime/model/mixes.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

struct Release {
  std::string_view size;
  int hidden, mlp, layers, query_heads, kv_heads, value_heads;
  bool tied_head;
  int experts = 0, experts_per_token = 0;  ///< Each is as wide as `mlp`.
};

constexpr std::array<Release, 6> releases{{{"0.8b", 1024, 3584, 24, 8, 2, 16, true},
                                           {"2b", 2048, 6144, 24, 8, 2, 16, true},
                                           {"4b", 2560, 9216, 32, 16, 4, 32, true},
                                           {"9b", 4096, 12288, 32, 16, 4, 32, false},
                                           {"27b", 5120, 17408, 64, 24, 4, 48, false},
                                           {"35b-a3b", 2048, 512, 40, 16, 2, 32, false, 256, 8}}};

ModelShape shape_of(const Release& release) {
  return {.hidden = release.hidden,
          .mlp = release.mlp,
          .vocabulary = 248320,
          .max_positions = 262144,
          .tied_head = release.tied_head,
          .layers = regular_layers(release.layers, 4),
          .experts = release.experts,
          .experts_per_token = release.experts_per_token,
          .expert_width = release.experts > 0 ? release.mlp : 0,
          .query_heads = release.query_heads,
          .kv_heads = release.kv_heads,
          .key_heads = 16,
          .value_heads = release.value_heads};
}

}  // namespace

std::optional<LayerTypes> ModelShape::types_of(int layer) const {
  if (layer == std::ssize(layers)) return mtp.value().layer;
  return types.layers.empty() ? std::nullopt : std::optional(types.layers.at(layer));
}

std::vector<LayerKind> regular_layers(int count, int attention_interval) {
  std::vector<LayerKind> layers;
  for (int number = 1; number <= count; ++number) {
    layers.push_back(number % attention_interval == 0 ? LayerKind::attention : LayerKind::deltanet);
  }
  return layers;
}

std::optional<ModelShape> released_shape(std::string_view name) {
  const std::string typed = lower_case(name);
  const std::size_t colon = typed.find(':');
  for (const Release& release : releases) {
    if (typed.substr(0, colon) != release.size) continue;
    return colon == std::string::npos ? shape_of(release)
                                      : with_mix(shape_of(release), typed.substr(colon + 1));
  }
  return std::nullopt;
}

}  // namespace deltatune
