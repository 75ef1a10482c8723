#include "cli/generation_options.hpp"

#include <limits>

#include "cli/options.hpp"
#include "runtime/chat/formats.hpp"
#include "runtime/sampling/check.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

template <class Number>
void add_number_option(CLI::App& command, const char* flag, const char* name, std::optional<Number>& value,
                       const char* help) {
  CLI::Option* option = command.add_option_function<Number>(
      flag, [&value](Number given) { value = given; }, help);
  option->type_name(name)->transform(std::is_integral_v<Number> ? decimal_integer()
                                                                : CLI::Number.description(""));
}

}  // namespace

void add_decoding_options(CLI::App& command, DecodingOptions& flags) {
  const auto add = [&](const char* flag, const char* name, auto& value, const char* help) {
    add_number_option(command, flag, name, value, help);
  };
  add("--temperature", "T", flags.temperature, "Sample; 0, or 1 with --top-k, --top-p or --min-p");
  add("--top-k", "K", flags.top_k, "Sample from this many of the likeliest tokens");
  add("--top-p", "P", flags.top_p, "Sample from the likeliest tokens that reach this probability");
  add("--min-p", "P", flags.min_p, "Sample from tokens at least this fraction as likely as the best");
  add("--presence-penalty", "X", flags.presence_penalty, "Lower the logit of each generated token");
  add("--frequency-penalty", "X", flags.frequency_penalty, "The same, for each time it was generated");
  add("--repetition-penalty", "X", flags.repetition_penalty,
      "Scale down the logit of each token so far, the prompt's too; 1 is none");
  add("--seed", "N", flags.seed, "The seed for sampling; 0 unless told");
}

void check_decoding_options(const DecodingOptions& flags) {
  check_decoding(flags.over({}), std::numeric_limits<int>::max());  // No flag names a token.
}

std::vector<CLI::Option*> add_template_options(CLI::App& command, PromptRequest& request) {
  const auto add_flag = [&](const char* flag, const std::function<void()>& set, const char* help) {
    return command.add_flag_callback(flag, set, help)->disable_flag_override();
  };
  const auto add_text = [&](const char* flag, const std::function<void(const std::string&)>& set,
                            const std::string& help) {
    return command.add_option_function<std::string>(flag, set, help)->type_name("NAME");
  };
  Json& variables = request.template_variables;
  CLI::Option* think = add_flag(
      "--think", [&] { request.thinking = Thinking::on; },
      "Reason before replying; the default is the model's");
  CLI::Option* preserve = add_flag(
      "--preserve-thinking", [&] { variables["preserve_thinking"] = true; },
      "Keep earlier replies' reasoning in the prompt, from Qwen3.6 on");
  return {think,
          add_flag(
              "--no-think", [&] { request.thinking = Thinking::off; }, "Reply at once")
              ->excludes(think),
          preserve,
          add_flag(
              "--no-preserve-thinking", [&] { variables["preserve_thinking"] = false; }, "Drop it")
              ->excludes(preserve),
          add_text(
              "--reasoning-effort",
              [&](const std::string& name) { variables["reasoning_effort"] = excerpt(name); },
              "For Qwen3.8: xhigh, medium or low"),
          add_text(
              "--chat-format",
              [&](const std::string& name) { request.load.chat_format = chat::format_named(name).name; },
              "In place of the checkpoint's template: " + chat::format_names())};
}

}  // namespace deltatune
