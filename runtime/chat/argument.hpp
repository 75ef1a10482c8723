#pragma once

#include <string_view>

#include "runtime/support/json.hpp"

namespace deltatune::chat {

/// The value of a call's argument. The format does not tell the number 7 from the string "7", so the JSON
/// Schema of the function's `parameters` decides.
Json read_argument(std::string_view name, std::string_view text, const Json& parameters);

}  // namespace deltatune::chat
