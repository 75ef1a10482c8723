#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime/support/json.hpp"

namespace deltatune::text {

/// Parses a tokenizer.json but leaves model.vocab and model.merges empty, and hands over their entries as it
/// reads them. They are nearly all of the file, and holding them as JSON would double the time to load it.
Json parse_outline(std::string_view json, std::string_view origin,
                   const std::function<void(const std::string& spelling, const Json& id)>& take_token,
                   const std::function<void(const Json& merge)>& take_merge);

}  // namespace deltatune::text
