#pragma once

#include "tuner/measure/harness.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune {

/// The worker's side: answers requests until the channel closes. After an error it is to be killed.
void serve(const OpenHarness& open_harness, Channel& channel);

}  // namespace deltatune
