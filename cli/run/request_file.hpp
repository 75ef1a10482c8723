// Requests in JSON: the lines of a batch, and the file of --messages.
#pragma once

#include "cli/run/line_reader.hpp"
#include "cli/run/prompt.hpp"

namespace deltatune {

/// JSON Lines, each an object with `ids`, `prompt` or `messages`. There is at least one prompt, and none is
/// empty. Errors are bad input, and begin with `origin` and the line's number.
std::vector<Prompt> parse_batch(ByteSource bytes, const std::string& origin, const Warn& warn);

std::vector<Prompt> read_batch(const std::string& file, const Warn& warn);

Prompt read_messages(const std::string& file, const Warn& warn);

}  // namespace deltatune
