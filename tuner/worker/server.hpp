#pragma once

#include "tuner/measure/harness.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune {

/// The worker process's loop: answers requests until the channel closes. After an error the worker must be
/// killed.
void serve(const OpenHarness& open_harness, Channel& channel);

}  // namespace deltatune
