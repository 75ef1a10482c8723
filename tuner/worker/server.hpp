#pragma once

#include "tuner/measure/rig.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune {

/// The worker's side: answers requests until the channel closes. After an error it is to be killed.
void serve(const OpenRig& open_rig, Channel& channel);

}  // namespace deltatune
