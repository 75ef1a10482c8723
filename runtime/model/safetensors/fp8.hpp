// FP8 checkpoints: E4M3 weights, each matrix with a tensor of scales beside it.
#pragma once

#include <string>

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/config_fields.hpp"

namespace deltatune {

class Shards;

/// As safetensors spells it.
inline constexpr std::string_view fp8_type_name = "F8_E4M3";

/// What a config says of its weights.
enum class Quantisation {
  none,
  fp8_in_tiles,  ///< With a scale for each 128 by 128 weights, as Qwen's are.
  fp8,           ///< With one for each such tile, each row or the whole matrix.
};

/// Refuses every other scheme by name.
Quantisation read_quantisation(const ConfigFields& fields);

/// Finds and checks the scales of FP8 weights that stack this many matrices. Returns the name of their
/// tensor.
std::string bind_scales(Shards& shards, Quantisation quantisation, Tensor& weights, std::size_t matrices);

/// Rows that do not fill a block cannot stay in FP8. The tensor then points into the result.
std::vector<float> widen_if_narrow(Tensor& weights);

/// Whether a tensor only tells an engine how to quantize activations or the KV cache, which stay in 16 bits
/// here.
bool is_activation_scale(std::string_view name);

/// A layer's types, by which its kernels are chosen.
LayerTypes types_of(const LayerTensors& layer);

}  // namespace deltatune
