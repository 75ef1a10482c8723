#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace deltatune {

/// Token ids separated by commas, semicolons, spaces or lines, or a JSON array of them. There is at least
/// one and none is negative. Errors are bad input and begin with `origin`.
std::vector<std::int32_t> parse_ids(std::string_view text, std::string_view origin);

}  // namespace deltatune
