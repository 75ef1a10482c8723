#pragma once

#include <iosfwd>

#include "cli/run/start.hpp"

namespace deltatune {

struct ScoreRequest : PromptRequest {
  int window = 0;  ///< 0: the whole prompt, unless it is longer than the model's context.

  /// The model to compare with, which is loaded alike but for its settings.
  std::optional<std::string> against;
  std::vector<std::string> against_settings;

  /// The most logits that wait in host memory for the other model's.
  std::size_t held_logits = std::size_t{1} << 29;
};

/// The `score` command. Results go to `out`, and a line on what produced them to `notes`.
void score_prompt(const ScoreRequest& request, std::ostream& out, std::ostream& notes);

}  // namespace deltatune
