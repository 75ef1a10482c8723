#pragma once

#include <memory>

#include "runtime/device/device.hpp"
#include "runtime/engine/backend.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/ops/plan.hpp"

namespace deltatune {

struct DeviceWeights;

/// Converts to the device's 16-bit type; a weight that F16 cannot hold is an error.
std::shared_ptr<const DeviceWeights> upload_weights(Device& device, const Checkpoint& checkpoint);

struct EngineOptions {
  int token_count = 0;  ///< Logits from here on are padding. 0: none are.
  bool graphs = true;
};

/// Loads every kernel and reserves all the scratch that the plan can ask for. `device` must outlive the
/// result. Engines may share a device and weights if only one of them runs at a time.
std::unique_ptr<Backend> make_engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
                                     const EngineOptions& options);

/// The kernels that make_engine loads for this plan.
std::vector<KernelSpec> kernels_needed(const Plan& plan);

}  // namespace deltatune
