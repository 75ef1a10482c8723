#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/model/weight_type.hpp"

namespace deltatune {

enum class LayerKind { deltanet, attention };

struct ExpertTypes {
  WeightType gate, up, down;

  bool operator==(const ExpertTypes&) const = default;
};

struct LayerTypes {
  std::array<WeightType, 4> in;  ///< qkv, z, beta and alpha; or query, key, value and an unused fourth.
  WeightType out, gate, up, down;
  ExpertTypes experts;

  bool operator==(const LayerTypes&) const = default;
};

/// How a model's matrices are stored.
struct WeightTypes {
  WeightType embedding = WeightType::bf16;
  WeightType head = WeightType::bf16;  ///< A tied head has the embedding's type.
  std::vector<LayerTypes> layers;      ///< Empty for safetensors and for a size without a mix.

  bool operator==(const WeightTypes&) const = default;
};

/// How the matrices of a multi-token prediction (MTP) block are stored.
struct MtpTypes {
  WeightType in = WeightType::bf16;
  std::optional<LayerTypes> layer;  ///< None for safetensors and for a size without a mix.

  bool operator==(const MtpTypes&) const = default;
};

/// The dimensions of a Qwen3.5 model.
struct ModelShape {
  int hidden = 0;
  int mlp = 0;         ///< In a model with experts, the width of the shared one.
  int vocabulary = 0;  ///< Rows of the embedding and the head, padding included.
  int max_positions = 0;
  bool tied_head = true;
  float norm_epsilon = 1e-6F;
  std::vector<LayerKind> layers;

  int experts = 0;  ///< 0 in a dense model.
  int experts_per_token = 0;
  int expert_width = 0;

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
  /// GGUF lists the first value head of every key head, then the second of each, and so on. A Checkpoint
  /// undoes that everywhere but in the columns of DeltaNet's output matrix, where one block spans two heads.
  bool interleaved_heads = false;

  WeightTypes types;

  /// Only where the block is in use. Its attention layer has the number `layers.size()`.
  std::optional<MtpTypes> mtp;

  /// None where the model has no types by layer, and so only 16-bit or wider weights.
  [[nodiscard]] std::optional<LayerTypes> types_of(int layer) const;

  [[nodiscard]] int count(LayerKind kind) const {
    return static_cast<int>(std::count(layers.begin(), layers.end(), kind));
  }
  [[nodiscard]] int kv_layers() const { return count(LayerKind::attention) + (mtp ? 1 : 0); }
  [[nodiscard]] int conv_channels() const { return 2 * key_heads * key_dim + value_heads * value_dim; }

  /// Where a value head stands among the columns of DeltaNet's output matrix, in heads.
  [[nodiscard]] int out_position(int head) const {
    const int sharing = value_heads / key_heads;
    return interleaved_heads ? head % sharing * key_heads + head / sharing : head;
  }

  bool operator==(const ModelShape&) const = default;
};

/// Every `attention_interval`-th layer is attention, and the others are DeltaNet.
std::vector<LayerKind> regular_layers(int count, int attention_interval);

/// The shape of 0.8B, 2B, 4B, 9B, 27B or 35B-A3B, alone or with a mix as in 27B:Q4_K_M or 9B:Q8_0, in either
/// case.
std::optional<ModelShape> released_shape(std::string_view name);

}  // namespace deltatune
