// What `run` and `score` do before they part ways.
#pragma once

#include <functional>

#include "deltatune/deltatune.hpp"
#include "tuner/run/prompt.hpp"

namespace deltatune {

struct PromptRequest {
  std::string model;
  LoadOptions load;
  PromptSource source;
  int slice = 0;  ///< 0: the whole prompt at once.
  bool json = false;
};

/// Names the prompt's origin in whatever Error `work` throws.
void blaming(const Prompt& prompt, const std::function<void()>& work);

/// Gives the prompt its ids. `saved` tokens come before it.
void tokenize_and_check(const Model& model, int saved, Prompt& prompt);

/// The saved state, or an empty sequence, with room for `more` tokens or as many as the model has.
Sequence start_sequence(const Model& model, const PromptSource& source, std::ptrdiff_t more);

std::vector<std::vector<Token>> slices_of(const std::vector<Token>& ids, int slice);

int saved_tokens(const PromptSource& source);

}  // namespace deltatune
