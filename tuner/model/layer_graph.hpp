#pragma once

#include <memory>
#include <vector>

#include "runtime/engine/weights.hpp"
#include "tuner/model/model_harness.hpp"

namespace deltatune {

/// Benchmarks a graph of the layer that the key's operation runs in, so that it has its real neighbours and
/// L2 contents. It only times: each choice was checked against the CPU reference, and the whole-model test
/// follows.
std::unique_ptr<ModelExperiment> set_up_layer_graph(Device& device, const DeviceWeights& weights,
                                                    const Plan& defaults, const Key& key);

/// The kernels that such a graph launches.
std::vector<KernelSpec> kernels_of_layer_graph(const Plan& plan, const Key& key);

}  // namespace deltatune
