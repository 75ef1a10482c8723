#pragma once

#include <string_view>

#include "tuner/run/prompt.hpp"

namespace deltatune {

/// JSON Lines, each an object with `ids` or `prompt`. There is at least one prompt, and none is empty. Errors
/// are bad input, and begin with `origin` and the line's number.
std::vector<Prompt> parse_batch(std::string_view text, std::string_view origin, const Warn& warn);

std::vector<Prompt> read_batch(const std::string& file, const Warn& warn);

}  // namespace deltatune
