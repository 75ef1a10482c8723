#pragma once

#include <memory>

#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/ops/plan.hpp"

namespace deltatune {

struct DeviceWeights;

/// Throws unless the weights, the least scratch and a short sequence fit the card, and the weights that stay
/// in host memory fit there. It reads no weights.
void require_room(const Device& device, const Plan& plan);

/// Quantised matrices stay so. The rest become the device's 16-bit type; a weight that F16 cannot hold is an
/// error. On a card that is short of room, an untied embedding stays in host memory, and then the experts do.
std::shared_ptr<const DeviceWeights> upload_weights(Device& device, const Checkpoint& checkpoint);

struct EngineOptions {
  int token_count = 0;  ///< Logits from here on are padding. 0: no padding.
  bool graphs = true;
  int slice_limit = longest_slice;  ///< Caps the tokens per pass, whatever the plan says. A power of two.

  /// Where the scratch and the sequences do not all fit the card. If so, it also resizes a cache of experts.
  bool may_shorten_slices = true;
};

/// Loads every kernel and reserves all the scratch that the plan can ask for. `device` must outlive the
/// result. Engines may share a device and weights if only one of them runs at a time.
std::unique_ptr<Backend> make_engine(Device& device, std::shared_ptr<const DeviceWeights> weights, Plan plan,
                                     const EngineOptions& options);

/// The kernels that upload_weights and make_engine load for this plan.
std::vector<KernelSpec> kernels_needed(const Plan& plan);

}  // namespace deltatune
