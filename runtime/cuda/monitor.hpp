#pragma once

#include <memory>
#include <string>

#include "runtime/device/sensors.hpp"

namespace deltatune::cuda {

/// NVML's, for the card at this PCI address, where this process has a context. Without NVML they tell
/// nothing.
std::unique_ptr<Sensors> open_sensors(const std::string& bus);

}  // namespace deltatune::cuda
