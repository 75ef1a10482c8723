#pragma once

#include <string>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/ops/plan.hpp"
#include "tuner/measure/statistics.hpp"

namespace deltatune {

/// Whether these rounds are enough: their noise is a quarter of a percent, or small beside the change.
bool is_change_known(const Samples& tuned, const Samples& defaults);

/// A table of the plan against the defaults under sustained load: a prefill of each length, and a decode
/// step.
std::string race_against_defaults(Device& device, const std::string& model, const Plan& plan,
                                  const std::vector<int>& lengths);

}  // namespace deltatune
