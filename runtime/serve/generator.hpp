#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "deltatune/completion.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/chat/stop_strings.hpp"
#include "runtime/chat/turn_finder.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune {

/// What a model's tokens mean.
struct Vocabulary {
  [[nodiscard]] bool is_end_token(Token token) const {
    return std::ranges::find(end_tokens, token) != end_tokens.end();
  }

  std::optional<Tokenizer> tokenizer;
  int token_count = 0;  ///< Logits from here on are padding.
  std::vector<Token> end_tokens;
  chat::TurnFinder turns;
};

/// The rules of one completion, whoever drives it: how tokens are drawn, their text, and which is the last.
class Generator {
 public:
  /// Refuses options that are out of range. The vocabulary must outlive it.
  Generator(const Vocabulary& vocab, const CompletionOptions& options, Ids prompt);

  [[nodiscard]] const Sampler& sampler() const { return sampler_; }
  void set_mask(std::span<const std::uint32_t> mask) { sampler_.set_mask(mask); }

  /// Set once no more tokens are wanted, which with a limit of 0 is from the start.
  [[nodiscard]] std::optional<StopReason> stop_reason() const { return stop_reason_; }

  [[nodiscard]] int tokens_left() const { return tokens_left_; }

  /// Whether this token would be the last by its id or by the limit.
  [[nodiscard]] bool ends_with(Token token) const {
    return tokens_left_ == 1 || (vocab_->is_end_token(token) && !ignore_end_tokens_);
  }

  /// `fits` says whether the sequence has room to append the token.
  GeneratedToken accept(SampledToken sampled, bool fits);

 private:
  std::string before_any_stop(const std::string& text);

  const Vocabulary* vocab_;
  Sampler sampler_;
  std::optional<TextStream> stream_;
  chat::StopStrings stops_;
  std::string held_;  ///< Text that may begin a stop string.
  int tokens_left_;
  bool ignore_end_tokens_;
  std::optional<StopReason> stop_reason_;
};

void add_to(Completion& completion, const GeneratedToken& generated);

}  // namespace deltatune
