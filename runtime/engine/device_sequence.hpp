#pragma once

#include "runtime/engine/runner.hpp"

namespace deltatune {

std::unique_ptr<SequenceState> start_sequence(Runner& runner, int capacity, void* stream);

}  // namespace deltatune
