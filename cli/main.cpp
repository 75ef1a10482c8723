#include <CLI/CLI.hpp>

#include <cstdio>
#include <filesystem>
#include <iostream>
#include <new>
#include <sstream>

#include "cli/commands.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/terminal/table.hpp"
#include "tuner/version/version.hpp"

namespace deltatune {
namespace {

/// Last argument first, as CLI11 takes them. `tune` is a link to this program that implies its command.
std::vector<std::string> reversed_arguments(int argc, char** argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) arguments.emplace_back(argv[i]);
  if (argc > 0 && std::filesystem::path(argv[0]).filename() == "tune") arguments.emplace_back("tune");
  return arguments;
}

Error usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  std::string problem = error.what();
  if (command.get_require_subcommand_min() > 0 && command.get_subcommands().empty()) {
    const std::vector<std::string> unknown = command.remaining();
    const auto name = [](const CLI::App* choice) { return choice->get_name(); };
    problem = fmt::format("{}; give one of {}",
                          unknown.empty() ? "a command is missing" : unknown.front() + " is not a command",
                          CLI::detail::join(command.get_subcommands(nullptr), name, ", "));
  }
  return bad_input("{}\nSee `deltatune {}--help`.", problem,
                   &command == &app ? "" : command.get_name() + ' ');
}

int dispatch(int argc, char** argv) {
  CLI::App app("Autotuned, JIT-compiled inference for Qwen3.5 models", "deltatune");
  app.require_subcommand(1);
  int exit_code = 0;
  for (const auto add : {add_tune_command, add_run_command, add_chat_command, add_serve_command,
                         add_score_command, add_plan_command, add_bench_command, add_build_command,
                         add_compare_command, add_devices_command, add_profile_command}) {
    add(app, exit_code);
  }
  const std::string version = fmt::format("deltatune {} ({})", DELTATUNE_VERSION, build_commit());
  for (CLI::App* program : {&app, app.get_subcommand("tune")}) {
    program->set_version_flag("--version", version, "Print the version and exit");
  }

  try {
    app.parse(reversed_arguments(argc, argv));
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw usage_error(app, error);
  }
  if (!std::cout.flush() || std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw unavailable("cannot write to standard output");
  }
  return exit_code;
}

int report_failure(ErrorKind kind, const char* message) {
  std::istringstream lines(message);
  std::cerr << "error: ";
  for (std::string line; std::getline(lines, line);) std::cerr << printable(line) << '\n';
  return static_cast<int>(kind);
}

}  // namespace
}  // namespace deltatune

int main(int argc, char** argv) {
  using deltatune::ErrorKind;
  using deltatune::report_failure;
  try {
    return deltatune::dispatch(argc, argv);
  } catch (const deltatune::Error& error) {
    return report_failure(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return report_failure(ErrorKind::unavailable, "out of host memory; free some, or use a smaller model");
  } catch (const std::exception& error) {
    return report_failure(ErrorKind::unavailable, error.what());
  }
}
