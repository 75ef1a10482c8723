#pragma once

#include <CLI/CLI.hpp>

namespace deltatune {

// Each adds one subcommand, whose callback does the work. Failures are thrown as Error; `exit_code` is for
// any other outcome that is not 0.
void add_tune_command(CLI::App& app, int& exit_code);
void add_run_command(CLI::App& app, int& exit_code);
void add_chat_command(CLI::App& app, int& exit_code);
void add_serve_command(CLI::App& app, int& exit_code);
void add_score_command(CLI::App& app, int& exit_code);
void add_plan_command(CLI::App& app, int& exit_code);
void add_bench_command(CLI::App& app, int& exit_code);
void add_build_command(CLI::App& app, int& exit_code);
void add_compare_command(CLI::App& app, int& exit_code);
void add_devices_command(CLI::App& app, int& exit_code);
void add_profile_command(CLI::App& app, int& exit_code);

}  // namespace deltatune
