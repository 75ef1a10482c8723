#pragma once

#include <memory>

#include "runtime/engine/engine.hpp"
#include "tuner/measure/lab.hpp"

namespace deltatune {

/// A pass of the key's tokens after the key's context, timed as an app would see it and checked against the
/// default plan's logits. It is an error if the card has no room for two engines.
std::unique_ptr<Experiment> set_up_whole_model(Device& device, std::shared_ptr<const DeviceWeights> weights,
                                               const Problem& problem);

}  // namespace deltatune
