#pragma once

#include <CLI/CLI.hpp>

namespace deltatune {

// Each adds one subcommand, whose callback does the work. Failures are thrown as Error; `exit_code` is for
// any other outcome that is not 0.
#define DELTATUNE_COMMAND(name) void add_##name##_command(CLI::App& app, int& exit_code);
#include "commands.inc"
#undef DELTATUNE_COMMAND

}  // namespace deltatune
