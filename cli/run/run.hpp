#pragma once

#include <iosfwd>

#include "cli/run/start.hpp"

namespace deltatune {

struct RunRequest : PromptRequest {
  /// A request's own settings override the flags.
  [[nodiscard]] CompletionOptions options_for(const Prompt& prompt) const;

  DecodingOptions decoding;
  int max_tokens = 0;
  bool logits = false;
  std::optional<std::string> save_state;
};

/// The `run` command. Results go to `out`, and a line on what produced them to `notes`.
void run_model(const RunRequest& request, std::ostream& out, std::ostream& notes);

/// `run --batch`, whose prompts come from `file`.
void run_batch(const RunRequest& request, const std::string& file, std::ostream& out);

}  // namespace deltatune
