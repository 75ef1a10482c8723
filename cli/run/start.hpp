// The set-up that `run` and `score` share.
#pragma once

#include "cli/run/prompt.hpp"
#include "deltatune/deltatune.hpp"

namespace deltatune {

struct PromptRequest {
  std::string model;
  LoadOptions load;
  PromptSource source;
  Thinking thinking = Thinking::model_default;
  Json template_variables = Json::object();  ///< From flags. They and `thinking` win over the messages' own.
  int slice = 0;                             ///< 0: the whole prompt at once.
  bool json = false;
};

/// Gives the prompt its ids, and refuses one that this model cannot take.
void tokenize_and_check(const Model& model, const PromptRequest& request, Prompt& prompt);

/// The same, but it may be longer than the model's context.
void tokenize_any_length(const Model& model, const PromptRequest& request, Prompt& prompt);

/// The saved state, or an empty sequence, with room for `more` tokens or as many as the model has.
Sequence start_sequence(const Model& model, const PromptSource& source, std::ptrdiff_t more);

std::vector<std::vector<Token>> slices_of(const std::vector<Token>& ids, int slice);

int saved_tokens(const PromptSource& source);

}  // namespace deltatune
