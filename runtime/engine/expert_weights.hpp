// Brings a layer's router and experts into the form that the kernels read.
#pragma once

#include "runtime/engine/matrix.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/ops/moe/expert_layout.hpp"

namespace deltatune {

/// The router's rows, the shared expert's gate and rows of zeros, in f32. The norm's weights are multiplied
/// in, so that the router reads the residual unrounded.
std::vector<float> router_weights(const ModelShape& shape, const LayerTensors& layer);

struct OneExpert {
  Tensor gate, up, down;
};

void upload_expert(MatrixUploader& uploader, const ExpertLayout& layout, const OneExpert& expert,
                   std::byte* slot);

/// The first `count` experts, of which one past the last is the shared one, into slots on the card.
void upload_experts(MatrixUploader& uploader, const ExpertLayout& layout, const LayerTensors& layer,
                    int count, std::byte* slots);

/// The same into pinned host memory. They pass through the card, which repacks them, and the file's pages are
/// released behind them.
Buffer pin_experts(Device& device, MatrixUploader& uploader, const ExpertLayout& layout,
                   const LayerTensors& layer, int count);

}  // namespace deltatune
