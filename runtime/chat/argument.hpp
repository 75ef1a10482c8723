#pragma once

#include <string_view>

#include "runtime/support/json.hpp"

namespace deltatune::chat {

/// The value of a call's argument. The format does not tell the number 7 from the string "7", so the JSON
/// Schema of the function's `parameters` decides.
Json read_argument(std::string_view name, std::string_view text, const Json& parameters);

/// Whether `read_argument` gives a string for every text that begins like this.
bool stays_a_string(std::string_view name, std::string_view beginning, const Json& parameters);

}  // namespace deltatune::chat
