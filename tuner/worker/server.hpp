#pragma once

#include "tuner/measure/lab.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune {

/// The worker's side: answers requests until the channel closes. After an error it is to be killed.
void serve(const OpenLab& open_lab, Channel& channel);

}  // namespace deltatune
