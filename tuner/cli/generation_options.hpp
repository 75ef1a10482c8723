// The options that `run` and `chat` share. Each variable must outlive the command.
#pragma once

#include <CLI/CLI.hpp>

#include "deltatune/model.hpp"

namespace deltatune {

void add_decoding_options(CLI::App& command, Decoding& flags);

/// `defaults`, with whichever of the `flags` were given. Refuses values that are out of range.
Decoding decoding_from(const CLI::App& command, const Decoding& flags, Decoding defaults = {});

/// --think and --no-think.
void add_thinking_options(CLI::App& command, Thinking& thinking);

}  // namespace deltatune
