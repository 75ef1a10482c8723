#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

namespace deltatune {

enum class LayerKind { deltanet, attention };

/// The dimensions of a dense Qwen3.5 model.
struct ModelShape {
  int hidden = 0;
  int mlp = 0;
  int vocabulary = 0;  ///< Rows of the embedding and the head, padding included.
  int max_positions = 0;
  bool tied_head = true;
  float norm_epsilon = 1e-6F;
  std::vector<LayerKind> layers;

  int query_heads = 0;
  int kv_heads = 0;
  int attention_dim = 256;
  int rotary_dim = 64;
  double rope_theta = 1e7;

  int key_heads = 0;
  int value_heads = 0;
  int key_dim = 128;
  int value_dim = 128;
  int conv_taps = 4;

  [[nodiscard]] int count(LayerKind kind) const {
    return static_cast<int>(std::count(layers.begin(), layers.end(), kind));
  }
  [[nodiscard]] int conv_channels() const { return 2 * key_heads * key_dim + value_heads * value_dim; }

  bool operator==(const ModelShape&) const = default;
};

/// Every `attention_interval`-th layer is attention, and the others are DeltaNet.
std::vector<LayerKind> regular_layers(int count, int attention_interval);

/// The shape of 0.8B, 2B, 4B, 9B or 27B, in either case.
std::optional<ModelShape> released_shape(std::string_view size);

}  // namespace deltatune
