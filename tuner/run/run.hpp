#pragma once

#include <iosfwd>

#include "tuner/run/start.hpp"

namespace deltatune {

struct RunRequest : PromptRequest {
  CompletionOptions completion;
  std::optional<std::string> save_state;
};

/// The `run` command. Results go to `out`, and a line on what produced them to `notes`.
void run_model(const RunRequest& request, std::ostream& out, std::ostream& notes);

/// `run --batch`, whose prompts come from `file`.
void run_batch(const RunRequest& request, const std::string& file, std::ostream& out);

/// The `score` command.
void score_prompt(const PromptRequest& request, std::ostream& out, std::ostream& notes);

}  // namespace deltatune
