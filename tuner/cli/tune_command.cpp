#include <iostream>
#include <memory>

#include "tuner/cli/commands.hpp"
#include "tuner/cli/options.hpp"
#include "tuner/tune/commands.hpp"

namespace deltatune {

void add_tune_command(CLI::App& app, int& /*exit_code*/) {
  const auto arguments = std::make_shared<TuneArguments>();
  CLI::App& command = *app.add_subcommand("tune", "Find the fastest kernels for a card and keep its profile");
  add_device_option(command, arguments->device, "all");
  add_model_option(command, arguments->model);
  add_tokens_option(command, arguments->tokens)->description("Tune only what prompts of these lengths use");
  const auto read_budget = [arguments](double seconds) { arguments->budget_seconds = seconds; };
  command.add_option_function<double>("--budget", read_budget, "Stop after this long; the next run goes on")
      ->type_name("SECONDS");
  command.add_option("--out", arguments->out, "Keep the profile here instead of in the user's folder")
      ->type_name("FILE");
  add_arch_option(command, arguments->arch);
  add_set_option(command, arguments->settings)
      ->description("activation_bits=8 lets integer products compete, and 16 does not");
  command.callback([arguments] { tune_cards(*arguments, std::cout, std::cerr, print_warning); });
}

}  // namespace deltatune
