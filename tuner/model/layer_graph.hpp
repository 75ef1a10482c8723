#pragma once

#include <memory>
#include <vector>

#include "runtime/engine/weights.hpp"
#include "tuner/model/model_harness.hpp"

namespace deltatune {

/// A graph of the layer that the key's operation runs in, so that it has its real neighbours and finds in L2
/// what it would in a pass. It only times: the oracle has checked each choice, and the whole model will.
std::unique_ptr<ModelExperiment> set_up_layer_graph(Device& device, const DeviceWeights& weights,
                                                    const Plan& defaults, const Key& key);

/// The kernels that such a graph launches.
std::vector<KernelSpec> kernels_of_layer_graph(const Plan& plan, const Key& key);

}  // namespace deltatune
