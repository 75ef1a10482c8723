#pragma once

#include <string>

namespace deltatune::cuda {

/// What NVML says may disturb timings on the card at this PCI address, where this process has a context.
/// Empty if nothing does, or if there is no NVML to ask.
std::string disturbance_at(const std::string& bus);

}  // namespace deltatune::cuda
