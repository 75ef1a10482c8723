#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "deltatune/sampling.hpp"
#include "kernels/sampling/adjustment.hpp"

namespace deltatune {

constexpr int max_top_log_probabilities = 256;

struct SampledToken {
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

  /// Narrows the Decoding's allowed tokens to those of a Constraint's mask, until the next call. Refuses a
  /// mask that leaves none.
  void set_mask(std::span<const std::uint32_t> mask);

  /// Whether the draw is simply the best token, with nothing to report.
  [[nodiscard]] bool takes_best_token() const;

  /// The reference, from a whole row of logits. `position` is the sequence's length.
  [[nodiscard]] SampledToken draw(std::span<const float> logits, int position) const;

  /// The tokens' logits after the allowed set, the penalties and the bias.
  [[nodiscard]] std::vector<float> adjusted(std::span<const float> logits) const;

  [[nodiscard]] const Decoding& decoding() const { return decoding_; }
  [[nodiscard]] int token_count() const { return token_count_; }

  /// How many of the likeliest tokens are kept: 1 if greedy, and 0 for all.
  [[nodiscard]] int top_k() const;

  /// How many of them are reported.
  [[nodiscard]] int reported() const;

  [[nodiscard]] bool has_penalties() const;
  [[nodiscard]] kernels::Penalties penalties() const {
    return {decoding_.repetition_penalty, decoding_.presence_penalty, decoding_.frequency_penalty};
  }

  /// One for each token whose logit changes, in order of id.
  [[nodiscard]] std::span<const kernels::Adjustment> adjustments() const { return adjustments_; }

  /// A bit for each token, lowest first. Empty: all are allowed.
  [[nodiscard]] std::span<const std::uint8_t> allowed() const { return masked_.empty() ? allowed_ : masked_; }

 private:
  Decoding decoding_;
  int token_count_;
  std::vector<kernels::Adjustment> adjustments_;
  std::vector<std::uint8_t> allowed_;
  std::vector<std::uint8_t> masked_;  ///< Those of them that the latest mask leaves.
};

}  // namespace deltatune
