// Moves a state between a device and the host, in many short turns so that other sequences keep running.
#pragma once

#include <functional>

#include "runtime/engine/state_memory.hpp"
#include "runtime/engine/turns.hpp"

namespace deltatune {

using TakeTurn = std::function<Turns::Turn()>;

std::vector<float> download_floats(const TakeTurn& turn, const float* from, std::size_t count);

Snapshot download_state(const TakeTurn& turn, const StateMemory& memory, int length, DataType half_type);

/// With its cache in that type. Throws if a value overflows it.
Snapshot converted(const Snapshot& snapshot, DataType half_type);

/// Of a converted snapshot, into memory that shares no cache.
void upload_state(const TakeTurn& turn, const StateMemory& memory, const Snapshot& snapshot);

}  // namespace deltatune
