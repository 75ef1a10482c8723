#pragma once

#include <memory>
#include <string>

#include "runtime/device/sensors.hpp"

namespace deltatune::cuda {

/// NVML sensors for the card at this PCI address, on which this process has a context. Without NVML they
/// report nothing.
std::unique_ptr<Sensors> open_sensors(const std::string& bus);

}  // namespace deltatune::cuda
