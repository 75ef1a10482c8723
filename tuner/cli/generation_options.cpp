#include "tuner/cli/generation_options.hpp"

#include <limits>

#include "runtime/sampling/check.hpp"
#include "tuner/cli/options.hpp"

namespace deltatune {

void add_decoding_options(CLI::App& command, Decoding& flags) {
  const auto add_number = [&](const char* flag, const char* name, float& value, const char* help) {
    command.add_option(flag, value, help)->type_name(name)->check(CLI::Number.description(""));
  };
  Sampling& sampling = flags.sampling;
  add_number("--temperature", "T", sampling.temperature, "Sample; 0, or 1 with --top-k, --top-p or --min-p");
  command.add_option("--top-k", sampling.top_k, "Sample from this many of the likeliest tokens")
      ->type_name("K")
      ->transform(decimal_integer());
  add_number("--top-p", "P", sampling.top_p, "Sample from the likeliest tokens that reach this probability");
  add_number("--min-p", "P", flags.min_p, "Sample from tokens at least this fraction as likely as the best");
  add_number("--presence-penalty", "X", flags.presence_penalty, "Lower the logit of each generated token");
  add_number("--frequency-penalty", "X", flags.frequency_penalty, "The same, for each time it was generated");
  add_number("--repetition-penalty", "X", flags.repetition_penalty,
             "Scale down the logit of each token so far, the prompt's too; 1 is none");
  command.add_option("--seed", sampling.seed, "The seed for sampling")
      ->type_name("N")
      ->transform(decimal_integer())
      ->capture_default_str();
}

Decoding decoding_from(const CLI::App& command, const Decoding& flags, Decoding defaults) {
  const auto given = [&](const char* flag) { return command.count(flag) > 0; };
  Sampling& sampling = defaults.sampling;
  if (sampling.temperature == 0 && (given("--top-k") || given("--top-p") || given("--min-p")))
    sampling.temperature = 1;
  if (given("--temperature")) sampling.temperature = flags.sampling.temperature;
  if (given("--top-k")) sampling.top_k = flags.sampling.top_k;
  if (given("--top-p")) sampling.top_p = flags.sampling.top_p;
  if (given("--seed")) sampling.seed = flags.sampling.seed;
  if (given("--min-p")) defaults.min_p = flags.min_p;
  if (given("--presence-penalty")) defaults.presence_penalty = flags.presence_penalty;
  if (given("--frequency-penalty")) defaults.frequency_penalty = flags.frequency_penalty;
  if (given("--repetition-penalty")) defaults.repetition_penalty = flags.repetition_penalty;
  check_decoding(defaults, std::numeric_limits<int>::max());  // No flag names a token.
  return defaults;
}

void add_thinking_options(CLI::App& command, Thinking& thinking) {
  const auto add = [&](const char* flag, Thinking choice, const char* help) {
    return command
        .add_flag_callback(
            flag, [&thinking, choice] { thinking = choice; }, help)
        ->disable_flag_override();
  };
  CLI::Option* on = add("--think", Thinking::on, "Reason before replying; the default is the model's");
  add("--no-think", Thinking::off, "Reply at once")->excludes(on);
}

}  // namespace deltatune
