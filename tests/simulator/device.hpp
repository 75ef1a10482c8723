#pragma once

#include <memory>

#include "runtime/device/device.hpp"

namespace deltatune {

/// A card of that generation, with four SMs, that runs the real kernel sources on the CPU. Fresh memory is
/// full of NaN. Its times are the CPU's, and mean nothing.
std::unique_ptr<Device> open_simulator(int sm, std::size_t memory = std::size_t{4} << 30);

}  // namespace deltatune
