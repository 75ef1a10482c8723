#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "deltatune/constraint.hpp"
#include "deltatune/sampling.hpp"

namespace deltatune {

/// If several hold for the last token, `stop_string` or else the first of these.
enum class StopReason {
  end_token = 0,
  capacity = 1,  ///< There was no room to append the last token.
  limit = 2,     ///< `max_tokens` was reached.
  callback = 3,
  cancelled = 4,  ///< Only of a Scheduler's request.
  stop_string = 5,
};

struct GeneratedToken {
  Token token = 0;
  std::string text;  ///< The whole UTF-8 characters that it completes. An end token has none.

  /// NaN and empty, unless the Decoding asks for top_log_probabilities. The likeliest comes first.
  float log_probability = 0;
  std::vector<TokenProbability> likeliest;
};

/// False stops generation after this token.
using OnGenerated = std::function<bool(const GeneratedToken& generated)>;

struct CompletionOptions {
  int max_tokens = 256;
  Decoding decoding;
  OnGenerated on_token;
  bool ignore_end_tokens = false;  ///< Go on past them.
  bool prompt_logits = false;      ///< Report the row of logits that the first token is chosen from.

  /// The text ends before the first that it completes, and what may begin one is streamed late. The tokens
  /// include those that spell it.
  std::vector<std::string> stop_strings;

  std::shared_ptr<Constraint> constraint;  ///< Its mask narrows the Decoding's allowed tokens.
  std::string cache_salt;                  ///< Requests share cached prefixes only if their salts are equal.
};

struct Completion {
  StopReason stop_reason = StopReason::limit;
  std::vector<Token> tokens;
  std::string text;  ///< Empty without a tokenizer.

  /// One for each token if the Decoding asks for top_log_probabilities, and otherwise none.
  std::vector<float> log_probabilities;
  std::vector<std::vector<TokenProbability>> likeliest;

  std::vector<float> prompt_logits;  ///< If asked for.

  /// The prompt's tokens that came from the prefix cache. 0 on a Sequence, which holds its prompt already.
  int cached_tokens = 0;

  /// The passes after the prompt's that gave tokens: one each, and one more for each accepted draft.
  int passes = 0;
  int drafts_proposed = 0, drafts_accepted = 0;
};

}  // namespace deltatune
