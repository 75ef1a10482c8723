#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/chat/messages.hpp"
#include "runtime/sampling/decoding_options.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

/// Where a command's prompt comes from.
struct PromptSource {
  std::optional<std::string> ids, ids_file, text, text_file, messages_file;  ///< At most one.
  std::optional<std::string> state;  ///< A saved one, which the prompt follows.
};

struct Prompt {
  std::string origin;  ///< The flag, the file or the line, for messages.
  std::optional<std::string> text;
  std::vector<Token> ids;
  std::optional<chat::Chat> messages;

  // The settings that a JSON request carries itself.
  std::optional<Json> id;
  DecodingOptions decoding;
  std::optional<int> max_tokens;
  std::vector<std::string> stop_strings;
};

/// Called before the model is loaded, so that bad input is reported at once.
Prompt read_prompt(const PromptSource& source, const Warn& warn);

/// Names the prompt's origin in whatever Error `work` throws.
void blaming(const Prompt& prompt, const std::function<void()>& work);

void refuse_empty_text(const Prompt& prompt);

}  // namespace deltatune
