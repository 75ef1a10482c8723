#pragma once

#include <memory>

#include "runtime/engine/engine.hpp"
#include "tuner/model/model_harness.hpp"

namespace deltatune {

/// The layers that a pass over this many tokens is timed on: all, or a typical few where all would take long.
std::vector<int> layers_to_time(const ModelShape& shape, int tokens);

/// A pass of the subject's size, timed as an app would see it and checked against its baseline's logits. It
/// is an error if the card has no room for two engines.
std::unique_ptr<ModelExperiment> set_up_whole_model(Device& device, const DeviceWeights& weights,
                                                    const Plan& defaults, const ModelSubject& subject);

}  // namespace deltatune
