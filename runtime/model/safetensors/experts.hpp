#pragma once

#include "runtime/model/safetensors/shards.hpp"

namespace deltatune {

/// Binds a layer's stacks of gate, up and down matrices, from fused tensors or from those of single experts.
void bind_expert_stacks(Shards& shards, ExpertTensors& experts);

}  // namespace deltatune
