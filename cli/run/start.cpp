#include "cli/run/start.hpp"

#include <algorithm>

namespace deltatune {

void tokenize_any_length(const Model& model, const PromptRequest& request, Prompt& prompt) {
  if (prompt.text) blaming(prompt, [&] { prompt.ids = model.encode(*prompt.text); });
  if (prompt.messages) {
    prompt.messages->variables.update(request.template_variables);
    blaming(prompt,
            [&] { prompt.ids = model.encode_chat(chat::to_json(*prompt.messages), request.thinking); });
  }
  if (!prompt.stop_strings.empty() && !model.info().has_tokenizer)
    throw bad_input("{}: the model has no tokenizer, so it has no text for `stop`; leave it out",
                    prompt.origin);
  const ModelInfo& info = model.info();
  for (const Token id : prompt.ids) {
    if (id < info.vocabulary) continue;
    throw bad_input("{}: token id {} is out of range; this model's ids are 0 to {}", prompt.origin, id,
                    info.vocabulary - 1);
  }
}

void tokenize_and_check(const Model& model, const PromptRequest& request, Prompt& prompt) {
  tokenize_any_length(model, request, prompt);
  const int saved = saved_tokens(request.source);
  const ModelInfo& info = model.info();
  if (std::ssize(prompt.ids) + saved > info.max_positions) {
    throw bad_input("{}: {} tokens are past the model's capacity of {} positions; shorten the prompt",
                    prompt.origin, std::ssize(prompt.ids) + saved, info.max_positions);
  }
}

Sequence start_sequence(const Model& model, const PromptSource& source, std::ptrdiff_t more) {
  const auto capacity = std::min<std::ptrdiff_t>(saved_tokens(source) + more, model.info().max_positions);
  Sequence sequence = model.start({.capacity = static_cast<int>(capacity)});
  if (source.state) sequence.restore(*source.state);
  return sequence;
}

std::vector<std::vector<Token>> slices_of(const std::vector<Token>& ids, int slice) {
  const std::ptrdiff_t most = slice > 0 ? slice : std::ssize(ids);
  std::vector<std::vector<Token>> slices;
  for (auto start = ids.begin(); start != ids.end(); start += std::ssize(slices.back())) {
    slices.emplace_back(start, start + std::min(most, ids.end() - start));
  }
  return slices;
}

int saved_tokens(const PromptSource& source) { return source.state ? saved_length(*source.state) : 0; }

}  // namespace deltatune
