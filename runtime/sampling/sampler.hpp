#pragma once

#include <span>
#include <vector>

#include "deltatune/sampling.hpp"

namespace deltatune {

struct Drawn {
  Token token = 0;

  /// Both only if the Decoding asks for the likeliest tokens, which come likeliest first.
  float log_probability = 0;
  std::vector<TokenProbability> likeliest;
};

/// One request's Decoding, and what it must remember of the tokens so far.
class Sampler {
 public:
  /// Refuses values that are out of range. Logits from `token_count` on are padding.
  Sampler(Decoding decoding, std::span<const Token> prompt, int token_count);

  void add_generated(Token token);

  /// Whether the draw is simply the best token, with nothing to report.
  [[nodiscard]] bool takes_best_token() const;

  /// The reference, from a whole row of logits. `position` is the sequence's length.
  [[nodiscard]] Drawn draw(std::span<const float> logits, int position) const;
};

}  // namespace deltatune
