#pragma once

#include <memory>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/ops/operands.hpp"

namespace deltatune {

/// The matrix of one product, [output][input].
struct PartWeights {
  Part part;
  int first_output = 0;
  const std::byte* data = nullptr;
};

/// Matrices that share an input are stacked, as far as they also share a type.
using ProjectionWeights = std::vector<PartWeights>;

/// One layout serves every variant and length.
struct LayerWeights {
  LayerKind kind{};
  int index = 0;  ///< Among the layers of its kind.
  kernels::Norm mixer_norm{};
  ProjectionWeights in;
  kernels::DeltaWeights deltanet{};
  kernels::AttentionWeights attention{};
  ProjectionWeights out;
  kernels::Norm mlp_norm{};
  ProjectionWeights gate_and_up, down;
};

struct ModelWeights {
  const std::byte* embedding = nullptr;
  std::vector<LayerWeights> layers;
  kernels::Norm final_norm{};
  PartWeights head;
};

struct DeviceWeights {
  std::shared_ptr<std::byte> memory;
  std::size_t bytes = 0;
  ModelWeights weights;
};

/// The size that an upload would have, with addresses that only a dry run can take.
DeviceWeights stand_in_weights(const ModelShape& shape);

/// The weights of `with_layers(shape, layers)`, in the same memory.
DeviceWeights with_layers(const DeviceWeights& all, const std::vector<int>& layers);

/// Those that upload_weights launches.
std::vector<KernelSpec> kernels_of_upload(const ModelShape& shape);

/// How fast each rotary pair turns.
std::vector<double> turns_per_position(const ModelShape& shape);

}  // namespace deltatune
