#include <iostream>
#include <limits>
#include <memory>

#include "cli/commands.hpp"
#include "cli/generation_options.hpp"
#include "cli/options.hpp"
#include "cli/prompt_options.hpp"
#include "cli/run/run.hpp"
#include "runtime/api/inputs.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

struct RunArguments {
  PromptOptions prompt;
  DecodingOptions decoding;
  int max_tokens = 0;
  bool logits = false;
  std::optional<std::string> save_state, batch;
};

void add_run_files(CLI::App& command, RunArguments& arguments) {
  add_text_option(command, "--save-state", arguments.save_state, "Save the state, generated tokens included")
      ->type_name("FILE");
  add_text_option(command, "--batch", arguments.batch,
                  "Many prompts as JSON Lines; prints an object for each")
      ->type_name("FILE")
      ->excludes("--ids", "--ids-file", "--prompt", "--prompt-file", "--messages", "--load-state",
                 "--save-state");
}

void add_run_output(CLI::App& command, RunArguments& arguments) {
  command
      .add_option("--generate", arguments.max_tokens,
                  "The most tokens to generate; 1, or 0 with --save-state")
      ->type_name("N")
      ->transform(decimal_integer())
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  add_decoding_options(command, arguments.decoding);
  command.add_flag("--logits", arguments.logits, "Print the logits at the last prompt position");
}

RunRequest complete_run_request(const CLI::App& command, const RunArguments& arguments) {
  check_decoding_options(arguments.decoding);
  RunRequest request{arguments.prompt.request(), arguments.decoding, arguments.max_tokens, arguments.logits,
                     arguments.save_state};
  if (command.count("--generate") == 0) request.max_tokens = request.save_state ? 0 : 1;
  return request;
}

/// The state that was loaded is no input here: saving over it is how a conversation goes on.
void check_state_destination(const RunRequest& request) {
  if (!request.save_state) return;
  if (request.save_state->empty()) throw bad_input("--save-state is empty; name a file");
  std::vector<std::filesystem::path> inputs =
      input_files(request.model, request.load.profile, request.load.bundle, request.load.draft_model);
  inputs.insert(inputs.end(), {request.source.text_file.value_or(""), request.source.ids_file.value_or(""),
                               request.source.messages_file.value_or("")});
  check_outputs({*request.save_state}, inputs);
}

}  // namespace

void add_run_command(CLI::App& app, int& /*exit_code*/) {
  const auto arguments = std::make_shared<RunArguments>();
  CLI::App& command = *app.add_subcommand("run", "Prefill a prompt and continue it");
  arguments->prompt.add_input(command);
  arguments->prompt.add_messages(command);
  const std::vector<CLI::Option*> template_options = arguments->prompt.add_template(command);
  add_run_files(command, *arguments);
  add_run_output(command, *arguments);
  arguments->prompt.add_json(command);
  arguments->prompt.add_engine(command);
  arguments->prompt.add_drafts(command);
  command.callback([&command, arguments, template_options] {
    for (const CLI::Option* option : template_options) {
      if (*option && !arguments->batch && command.count("--messages") == 0)
        throw bad_input("{} requires --messages or --batch", option->get_name());
    }
    const RunRequest request = complete_run_request(command, *arguments);
    if (arguments->batch) return run_batch(request, *arguments->batch, std::cout);
    check_state_destination(request);
    run_model(request, std::cout, std::cerr);
  });
}

}  // namespace deltatune
