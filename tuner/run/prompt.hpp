#pragma once

#include <optional>
#include <string>
#include <vector>

#include "deltatune/model.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// Where a command's prompt comes from.
struct PromptSource {
  std::optional<std::string> ids, ids_file, text, text_file, messages_file;  ///< At most one.
  std::optional<std::string> state;             ///< A saved one, which the prompt follows.
  Thinking thinking = Thinking::model_default;  ///< For messages.
};

struct Prompt {
  std::string origin;  ///< The flag, the file or the line, for messages.
  std::optional<std::string> text;
  std::vector<Token> ids;
  std::optional<std::string> messages;  ///< As JSON.
  Thinking thinking = Thinking::model_default;
};

/// Comes before the model is loaded, so that a slip is reported at once.
Prompt read_prompt(const PromptSource& source, const Warn& warn);

void refuse_empty_text(const Prompt& prompt);

}  // namespace deltatune
