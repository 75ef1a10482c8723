#pragma once

#include <memory>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/engine/expert_cache.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/ops/operands.hpp"

namespace deltatune {

/// The weight matrix of one GEMM, [output][input].
struct PartWeights {
  Part part;
  int first_output = 0;
  const std::byte* data = nullptr;
};

/// Matrices that share an input are stacked, as far as they also share a type.
using ProjectionWeights = std::vector<PartWeights>;

struct RoutedWeights {
  const float* router = nullptr;
  Part part;  ///< Of the task `experts`.
  ExpertWeights experts;
};

/// One layout serves every variant and length.
struct LayerWeights {
  LayerKind kind{};
  int index = 0;  ///< Index among the layers of its kind.
  kernels::Norm mixer_norm{};
  ProjectionWeights in;
  kernels::DeltaWeights deltanet{};
  kernels::AttentionWeights attention{};
  ProjectionWeights out;
  kernels::Norm mlp_norm{};
  ProjectionWeights gate_and_up, down;  ///< Empty where the shared expert is among the routed ones.
  std::optional<RoutedWeights> routed;
};

struct MtpWeights {
  kernels::Norm embedding_norm{}, hidden_norm{};
  ProjectionWeights in;
  LayerWeights layer;  ///< Its keys and values come after those of the model's layers.
  kernels::Norm norm{};
};

struct ModelWeights {
  const std::byte* embedding = nullptr;
  std::vector<LayerWeights> layers;
  kernels::Norm final_norm{};
  PartWeights head;
  std::optional<MtpWeights> mtp;
  bool is_excerpt = false;  ///< Its layers stand for typical ones, the first too.
};

/// The weights that stay in pinned host memory.
struct Placement {
  bool embedding_on_host = false;
  bool experts_on_host = false;
};

struct DeviceWeights {
  std::shared_ptr<std::byte> memory;
  std::size_t bytes = 0;  ///< On the card, with the smallest cache of experts.
  ModelWeights weights;

  std::vector<std::shared_ptr<std::byte>> host_memory;
  std::size_t host_bytes = 0;
  std::shared_ptr<ExpertCache> expert_cache;  ///< Null unless there are experts in host memory.
};

/// As in engine.hpp, where the card's free memory decides the placement.
std::shared_ptr<const DeviceWeights> upload_weights(Device& device, const Checkpoint& checkpoint,
                                                    Placement placement);

/// The sizes that an upload would have, with dummy addresses for a dry run.
DeviceWeights stand_in_weights(const ModelShape& shape, Placement placement = {});

/// The weights of `with_layers(shape, layers)`, in the same memory.
DeviceWeights with_layers(const DeviceWeights& all, const std::vector<int>& layers);

/// The kernels that upload_weights launches.
std::vector<KernelSpec> kernels_of_upload(const ModelShape& shape);

/// The RoPE frequency of each channel pair, in turns per position.
std::vector<double> turns_per_position(const ModelShape& shape);

}  // namespace deltatune
