#pragma once

#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/ops/operands.hpp"

namespace deltatune {

/// One layout serves every variant and length. Matrices are [output][input]; those that share an input are
/// stacked.
struct LayerWeights {
  LayerKind kind{};
  int index = 0;  ///< Among the layers of its kind.
  kernels::Norm mixer_norm{};
  const Half* in = nullptr;
  kernels::DeltaWeights deltanet{};
  kernels::AttentionWeights attention{};
  const Half* out = nullptr;
  kernels::Norm mlp_norm{};
  const Half* gate_and_up = nullptr;
  const Half* down = nullptr;
};

struct ModelWeights {
  const Half* embedding = nullptr;
  std::vector<LayerWeights> layers;
  kernels::Norm final_norm{};
  const Half* head = nullptr;
};

struct DeviceWeights {
  Buffer memory;
  std::size_t bytes = 0;
  ModelWeights weights;
};

/// Addresses that only a survey can take.
ModelWeights stand_in_weights(const ModelShape& shape);

/// How fast each rotary pair turns.
std::vector<double> turns_per_position(const ModelShape& shape);

}  // namespace deltatune
