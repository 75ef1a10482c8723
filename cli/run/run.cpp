#include "cli/run/run.hpp"

#include <ostream>
#include <utility>

#include "cli/run/report.hpp"

namespace deltatune {
namespace {

OnGenerated printer(std::ostream& out, bool as_text) {
  return [&out, as_text, separator = ""](const GeneratedToken& next) mutable {
    out << (as_text ? next.text : std::exchange(separator, ",") + std::to_string(next.token)) << std::flush;
    return out.good();
  };
}

}  // namespace

CompletionOptions RunRequest::options_for(const Prompt& prompt) const {
  return {.max_tokens = prompt.max_tokens.value_or(max_tokens),
          .decoding = prompt.decoding.over(decoding.over({})),
          .prompt_logits = logits,
          .stop_strings = prompt.stop_strings};
}

void run_model(const RunRequest& request, std::ostream& out, std::ostream& notes) {
  const PromptSource& source = request.source;
  Prompt prompt = read_prompt(source, request.load.on_warning);
  saved_tokens(source);  // A state that cannot be read is reported before the model is loaded.
  const Model model(request.model, request.load);
  tokenize_and_check(model, request, prompt);
  if (!request.json) notes << describe(model) << '\n';

  CompletionOptions options = request.options_for(prompt);
  if (!request.json)
    options.on_token = printer(out, model.info().has_tokenizer && !source.ids && !source.ids_file);
  Sequence sequence = start_sequence(model, source, std::ssize(prompt.ids) + options.max_tokens);
  for (const std::vector<Token>& slice : slices_of(prompt.ids, request.slice)) sequence.append(slice);
  const Completion completion = sequence.complete(options);

  if (!request.json && !completion.tokens.empty()) out << '\n';
  if (completion.stop_reason == StopReason::capacity && std::ssize(completion.tokens) < options.max_tokens) {
    notes << "Stopped at the model's last position.\n";
  }
  if (request.json) {
    out << to_json(model, prompt, completion) << '\n';
  } else {
    for (const float logit : completion.prompt_logits) out << fmt::format("{}\n", logit);
    notes << describe_expert_cache(model);
  }
  // Save only if the output was written: this may overwrite the loaded state, and the results would be lost.
  if (request.save_state && out.flush()) sequence.save(*request.save_state);
}

}  // namespace deltatune
