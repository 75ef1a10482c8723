#pragma once

#include <string>
#include <vector>

#include "deltatune/sampling.hpp"
#include "runtime/model/config_fields.hpp"

namespace deltatune {

/// What a checkpoint asks of chat. A value that is out of range is passed over, and added to `unused` as
/// KEY=VALUE.
Decoding decoding_of_generation_config(const ConfigFields& fields, std::vector<std::string>& unused);
Decoding decoding_of_gguf(const ConfigFields& fields, std::vector<std::string>& unused);

/// Adds one warning for all that is `unused`, if anything is.
void warn_of_unused(const std::string& origin, const std::vector<std::string>& unused,
                    std::vector<std::string>& warnings);

}  // namespace deltatune
