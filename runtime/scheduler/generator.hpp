#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "deltatune/completion.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/chat/stop_strings.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune {

/// What a model's tokens mean.
struct Lexicon {
  [[nodiscard]] bool is_end_token(Token token) const {
    return std::ranges::find(end_tokens, token) != end_tokens.end();
  }

  std::optional<Tokenizer> tokenizer;
  int token_count = 0;  ///< Logits from here on are padding.
  std::vector<Token> end_tokens;
};

/// The rules of one completion, whoever drives it: how tokens are drawn, their text, and which is the last.
class Generator {
 public:
  /// Refuses options that are out of range. The lexicon must outlive it.
  Generator(const Lexicon& lexicon, const CompletionOptions& options, Ids prompt);

  [[nodiscard]] const Sampler& sampler() const { return sampler_; }

  /// Set once no more tokens are wanted, which with a limit of 0 is from the start.
  [[nodiscard]] std::optional<StopReason> stop_reason() const { return stop_reason_; }

  /// `fits` says whether the sequence has room to append the token.
  GeneratedToken accept(Drawn drawn, bool fits);

 private:
  std::string before_any_stop(const std::string& text);

  const Lexicon* lexicon_;
  Sampler sampler_;
  std::optional<TextStream> stream_;
  chat::StopStrings stops_;
  std::string held_;  ///< Text that may begin a stop string.
  int tokens_left_;
  bool ignore_end_tokens_;
  std::optional<StopReason> stop_reason_;
};

void add_to(Completion& completion, const GeneratedToken& generated);

/// As Backend::draw, but a plain best token costs no work on the device.
Drawn draw_one(Backend& backend, const Draw& draw);

}  // namespace deltatune
