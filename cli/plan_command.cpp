#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/plan/plan.hpp"
#include "runtime/device/target.hpp"

namespace deltatune {

void add_plan_command(CLI::App& app, int& /*exit_code*/) {
  const auto request = std::make_shared<PlanRequest>();
  CLI::App& command =
      *app.add_subcommand("plan", "Say what a model takes of a card, and how long a context fits");
  add_model_option(command, request->model)->required();
  add_max_memory_option(command, request->max_memory_mib)
      ->description("The card's memory, less what CUDA and others take")
      ->required();
  const auto read_generation = [request](const std::string& text) {
    request->generation = parse_generation(text);
  };
  command.add_option_function<std::string>("--arch", read_generation, "The card's generation")
      ->type_name("sm_XX")
      ->default_str("sm_" + std::to_string(request->generation));
  add_set_option(command, request->settings)
      ->description("A setting that the model will run with; may be repeated");
  add_draft_option(command, request->draft);
  add_draft_model_option(command, request->draft_model);
  command.add_flag("--json", request->json, "Print one JSON object, with sizes in bytes");
  command.callback([request] { std::cout << report_plan(*request); });
}

}  // namespace deltatune
