#include <iostream>
#include <memory>

#include "cli/commands.hpp"
#include "cli/prompt_options.hpp"
#include "cli/run/run.hpp"

namespace deltatune {

void add_score_command(CLI::App& app, int& /*exit_code*/) {
  const auto options = std::make_shared<PromptOptions>();
  CLI::App& command =
      *app.add_subcommand("score", "Give a prompt's perplexity, and each token's log-probability");
  options->add_input(command);
  options->add_json(command);
  options->add_engine(command);
  command.callback([options] { score_prompt(options->request(), std::cout, std::cerr); });
}

}  // namespace deltatune
