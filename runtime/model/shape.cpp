#include "runtime/model/shape.hpp"

#include <array>
#include <cctype>

namespace deltatune {
namespace {

struct Release {
  std::string_view size;
  int hidden, mlp, layers, query_heads, kv_heads, value_heads;
  bool tied_head;
};

constexpr std::array<Release, 5> releases{{{"0.8B", 1024, 3584, 24, 8, 2, 16, true},
                                           {"2B", 2048, 6144, 24, 8, 2, 16, true},
                                           {"4B", 2560, 9216, 32, 16, 4, 32, true},
                                           {"9B", 4096, 12288, 32, 16, 4, 32, false},
                                           {"27B", 5120, 17408, 64, 24, 4, 48, false}}};

}  // namespace

std::vector<LayerKind> regular_layers(int count, int attention_interval) {
  std::vector<LayerKind> layers;
  for (int number = 1; number <= count; ++number) {
    layers.push_back(number % attention_interval == 0 ? LayerKind::attention : LayerKind::deltanet);
  }
  return layers;
}

std::optional<ModelShape> released_shape(std::string_view size) {
  const auto same_letter = [](unsigned char typed, char known) { return std::toupper(typed) == known; };
  for (const Release& release : releases) {
    if (!std::equal(size.begin(), size.end(), release.size.begin(), release.size.end(), same_letter))
      continue;
    return ModelShape{.hidden = release.hidden,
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
  return std::nullopt;
}

}  // namespace deltatune
