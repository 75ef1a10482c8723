#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "runtime/api/inputs.hpp"
#include "runtime/support/destination.hpp"
#include "tuner/model/commands.hpp"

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
      ->description("activation_bits=8 lets int8 and FP8 inputs compete; kv_bits=8 tunes for that cache");
  command.add_option("--only", arguments->only, "Tune only this operation; may be repeated")
      ->type_name("OPERATION")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_flag("--again", arguments->again, "Measure entries that are up to date too");
  const auto read_objective = [arguments](const std::string& text) {
    const auto objective = parse_objective(CLI::detail::to_lower(text));
    if (!objective) throw bad_input("--objective {}: give time or energy", text);
    arguments->objective = *objective;
  };
  command.add_option_function<std::string>("--objective", read_objective, "What to make least")
      ->type_name("time|energy")
      ->default_str("time");
  command.add_option("--log", arguments->log, "Keep every candidate's result here, as T4 JSON")
      ->type_name("FILE");
  command.add_option("--html", arguments->html, "Draw each search on this page")->type_name("FILE");
  command.callback([arguments] {
    check_outputs({arguments->log, arguments->html}, input_files(arguments->model, arguments->out));
    tune_cards(*arguments, std::cout, std::cerr, print_warning);
  });
}

}  // namespace deltatune
