#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace deltatune {

using Token = std::int32_t;

/// Stands for 1 if top-k, top-p or min-p cuts anything, and otherwise for 0, which it equals.
inline constexpr float no_temperature = -0.0F;

/// The default is greedy. Temperature applies first, then top-k, then top-p.
struct Sampling {
  float temperature = no_temperature;  ///< 0: always the likeliest token, and the lowest id of a tie.
  int top_k = 0;                       ///< Keeps this many of the likeliest tokens. 0: all.
  float top_p = 1;                     ///< Keeps the fewest likeliest tokens whose probabilities reach this.
  std::uint64_t seed = 0;              ///< A draw depends on the seed and the position alone.
};

/// All that decides a token. The allowed set, the penalties and the bias change the logits in that order.
/// `sampling` follows, and min-p comes last.
struct Decoding {
  Sampling sampling;
  float min_p = 0;  ///< Keeps the tokens that are at least this fraction as likely as the likeliest.

  /// Divides the positive logit, and multiplies the negative one, of each token that the sequence holds.
  float repetition_penalty = 1;
  float presence_penalty = 0;   ///< Taken once from the logit of each token that this request has generated.
  float frequency_penalty = 0;  ///< Taken for each time that it has.

  std::map<Token, float> logit_bias;  ///< Added. Minus infinity bans the token.
  std::vector<Token> allowed_tokens;  ///< Empty: all.

  int top_log_probabilities = 0;  ///< How many of the likeliest tokens to report at each step, up to 256.
};

/// By the model's own logits, before anything in a Decoding.
struct TokenProbability {
  Token token = 0;
  float log_probability = 0;
};

}  // namespace deltatune
