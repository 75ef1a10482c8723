// The options that `run` and `chat` share. Each variable must outlive the command.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/run/start.hpp"
#include "runtime/sampling/decoding_options.hpp"

namespace deltatune {

void add_decoding_options(CLI::App& command, DecodingOptions& flags);

/// Refuses values that are out of range.
void check_decoding_options(const DecodingOptions& flags);

/// --chat-format, and the settings of the template, such as --think.
std::vector<CLI::Option*> add_template_options(CLI::App& command, PromptRequest& request);

}  // namespace deltatune
