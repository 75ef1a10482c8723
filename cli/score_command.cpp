#include <iostream>
#include <limits>
#include <memory>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/prompt_options.hpp"
#include "cli/run/score.hpp"

namespace deltatune {

void add_score_command(CLI::App& app, int& /*exit_code*/) {
  const auto options = std::make_shared<PromptOptions>();
  const auto request = std::make_shared<ScoreRequest>();
  CLI::App& command = *app.add_subcommand("score", "Give a text's perplexity, or compare two models on it");
  options->add_input(command);
  command
      .add_option("--window", request->window, "Score in windows of this many tokens, which overlap by half")
      ->type_name("N")
      ->transform(decimal_integer())
      ->check(CLI::Range(2, std::numeric_limits<int>::max()).description(""))
      ->excludes("--load-state");
  add_text_option(command, "--against", request->against,
                  "Give the KL divergence from this model, and the top-1 agreement")
      ->type_name("PATH|SIZE")
      ->excludes("--load-state");
  command.add_option("--against-set", request->against_settings, "As --set, which does not reach that model")
      ->type_name("[OPERATION.]KNOB=VALUE")
      ->allow_extra_args(false)
      ->needs("--against");
  options->add_json(command);
  options->add_engine(command);
  command.callback([options, request] {
    static_cast<PromptRequest&>(*request) = options->request();
    score_prompt(*request, std::cout, std::cerr);
  });
}

}  // namespace deltatune
