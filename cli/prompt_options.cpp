#include "cli/prompt_options.hpp"

#include <limits>

#include "cli/generation_options.hpp"
#include "cli/options.hpp"

namespace deltatune {

void PromptOptions::add_model(CLI::App& command) {
  add_model_option(command, request_.model)->required();
  add_device_option(command, device_, "cpu");
}

void PromptOptions::add_input(CLI::App& command) {
  add_model(command);
  PromptSource& source = request_.source;
  CLI::Option* ids =
      add_text_option(command, "--ids", source.ids, "The prompt as token ids")->type_name("1,2,3");
  CLI::Option* ids_file =
      add_text_option(command, "--ids-file", source.ids_file, "The same, from a file")->type_name("FILE");
  CLI::Option* prompt =
      add_text_option(command, "--prompt", source.text, "The prompt as text")->type_name("TEXT");
  CLI::Option* prompt_file =
      add_text_option(command, "--prompt-file", source.text_file, "The same, from a file")->type_name("FILE");
  ids->excludes(ids_file, prompt, prompt_file);
  ids_file->excludes(prompt, prompt_file);
  prompt->excludes(prompt_file);
  command.add_option("--slice", request_.slice, "Feed the prompt this many tokens at a time")
      ->type_name("N")
      ->transform(decimal_integer())
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
  add_text_option(command, "--load-state", source.state, "Continue from a saved state")->type_name("FILE");
}

void PromptOptions::add_messages(CLI::App& command) {
  add_text_option(command, "--messages", request_.source.messages_file, "The prompt as chat messages in JSON")
      ->type_name("FILE")
      ->excludes("--ids", "--ids-file", "--prompt", "--prompt-file", "--load-state");
}

std::vector<CLI::Option*> PromptOptions::add_template(CLI::App& command) {
  return add_template_options(command, request_);
}

void PromptOptions::add_json(CLI::App& command) {
  command.add_flag("--json", request_.json, "Print one JSON object");
}

void PromptOptions::add_engine(CLI::App& command) {
  add_profile_option(command, request_.load.profile);
  add_set_option(command, request_.load.settings);
  add_arch_option(command, arch_);
  add_max_memory_option(command, request_.load.max_memory_mib);
  command.add_flag("--no-graphs", no_graphs_, "Launch each kernel by itself");
  command.add_option("--bundle", bundle_, "Kernels compiled by `deltatune build`")->type_name("DIR");
}

void PromptOptions::add_drafts(CLI::App& command) {
  request_.load.draft = "auto";
  add_draft_option(command, request_.load.draft);
  add_draft_model_option(command, draft_model_);
}

PromptRequest PromptOptions::request() const {
  PromptRequest request = request_;
  request.load.device = device_.value_or(cpu);
  request.load.arch = arch_.value_or(0);
  request.load.bundle = bundle_;
  request.load.draft_model = draft_model_;
  request.load.graphs = !no_graphs_;
  request.load.on_warning = print_warning;
  return request;
}

}  // namespace deltatune
