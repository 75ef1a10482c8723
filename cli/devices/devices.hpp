#pragma once

#include <string>

#include "runtime/support/errors.hpp"

namespace deltatune {

/// A table or a JSON array of the cards. `warn` hears why there are none, or what one of them lacks.
std::string report_devices(bool json, const Warn& warn);

}  // namespace deltatune
