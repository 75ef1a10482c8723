#include <iostream>
#include <limits>
#include <memory>

#include "runtime/api/sampler.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/cli/commands.hpp"
#include "tuner/cli/inputs.hpp"
#include "tuner/cli/options.hpp"
#include "tuner/run/run.hpp"

namespace deltatune {
namespace {

struct RunArguments {
  RunRequest request;
  std::optional<int> device = 0;
  std::optional<int> arch;
  std::string bundle;
  bool no_graphs = false;
};

void add_run_input(CLI::App& command, RunRequest& request) {
  CLI::Option* ids =
      add_text_option(command, "--ids", request.ids, "The prompt as token ids")->type_name("1,2,3");
  CLI::Option* ids_file =
      add_text_option(command, "--ids-file", request.ids_file, "The same, from a file")->type_name("FILE");
  CLI::Option* prompt =
      add_text_option(command, "--prompt", request.prompt, "The prompt as text")->type_name("TEXT");
  CLI::Option* prompt_file =
      add_text_option(command, "--prompt-file", request.prompt_file, "The same, from a file")
          ->type_name("FILE");
  ids->excludes(ids_file, prompt, prompt_file);
  ids_file->excludes(prompt, prompt_file);
  prompt->excludes(prompt_file);
  command.add_option("--slice", request.slice, "Feed the prompt this many tokens at a time")
      ->type_name("N")
      ->transform(decimal_integer())
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
  add_text_option(command, "--load-state", request.load_state, "Continue from a saved state")
      ->type_name("FILE");
  add_text_option(command, "--save-state", request.save_state, "Save the state, generated tokens included")
      ->type_name("FILE");
}

void add_run_output(CLI::App& command, RunRequest& request) {
  command
      .add_option("--generate", request.generate, "The most tokens to generate; 1, or 0 with --save-state")
      ->type_name("N")
      ->transform(decimal_integer())
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  Sampling& sampling = request.sampling;
  command.add_option("--temperature", sampling.temperature, "Sample; 0, or 1 with --top-k or --top-p")
      ->type_name("T")
      ->check(CLI::Number.description(""));
  command.add_option("--top-k", sampling.top_k, "Sample from this many of the likeliest tokens")
      ->type_name("K")
      ->transform(decimal_integer());
  command
      .add_option("--top-p", sampling.top_p, "Sample from the likeliest tokens that reach this probability")
      ->type_name("P");
  command.add_option("--seed", sampling.seed, "The seed for sampling")
      ->type_name("N")
      ->transform(decimal_integer())
      ->capture_default_str();
  command.add_flag("--logits", request.logits, "Print the logits at the last prompt position");
  command.add_flag("--json", request.json, "Print one JSON object");
}

void add_run_engine(CLI::App& command, RunArguments& arguments) {
  add_profile_option(command, arguments.request.load.profile);
  add_set_option(command, arguments.request.load.settings);
  add_arch_option(command, arguments.arch);
  command.add_flag("--no-graphs", arguments.no_graphs, "Launch each kernel by itself");
  command.add_option("--bundle", arguments.bundle, "Kernels compiled by `deltatune build`")->type_name("DIR");
}

RunRequest complete_run_request(const CLI::App& command, const RunArguments& arguments) {
  const auto given = [&](const char* flag) { return command.count(flag) > 0; };
  RunRequest request = arguments.request;
  request.load.device = arguments.device.value_or(cpu);
  request.load.arch = arguments.arch.value_or(0);
  request.load.bundle = arguments.bundle;
  request.load.graphs = !arguments.no_graphs;
  request.load.on_warning = print_warning;
  if (!given("--generate")) request.generate = request.save_state ? 0 : 1;
  if (!given("--temperature") && (given("--top-k") || given("--top-p"))) request.sampling.temperature = 1;
  check_sampling(request.sampling);
  return request;
}

/// The state that was loaded is no input here: saving over it is how a conversation goes on.
void check_state_destination(const RunRequest& request) {
  if (!request.save_state) return;
  if (request.save_state->empty()) throw bad_input("--save-state is empty; name a file");
  std::vector<std::filesystem::path> inputs =
      input_files(request.model, request.load.profile, request.load.bundle);
  inputs.insert(inputs.end(), {request.prompt_file.value_or(""), request.ids_file.value_or("")});
  check_outputs({*request.save_state}, inputs);
}

}  // namespace

void add_run_command(CLI::App& app, int& /*exit_code*/) {
  const auto arguments = std::make_shared<RunArguments>();
  CLI::App& command = *app.add_subcommand("run", "Prefill a prompt and continue it");
  add_model_option(command, arguments->request.model)->required();
  add_device_option(command, arguments->device, "cpu");
  add_run_input(command, arguments->request);
  add_run_output(command, arguments->request);
  add_run_engine(command, *arguments);
  command.callback([&command, arguments] {
    const RunRequest request = complete_run_request(command, *arguments);
    check_state_destination(request);
    run_model(request, std::cout, std::cerr);
  });
}

}  // namespace deltatune
