#include "runtime/sampling/check.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "runtime/sampling/sampler.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

void check_sampling(const Sampling& sampling) {
  if (!std::isfinite(sampling.temperature) || sampling.temperature < 0) {
    throw bad_input("the temperature is {}; give a positive number, or 0 for greedy", sampling.temperature);
  }
  if (sampling.top_k < 0)
    throw bad_input("top-k is {}; give a positive number, or 0 for all", sampling.top_k);
  if (std::isnan(sampling.top_p) || sampling.top_p <= 0 || sampling.top_p > 1) {
    throw bad_input("top-p is {}; give a number above 0 and up to 1", sampling.top_p);
  }
}

void check_penalties(const Decoding& decoding) {
  if (!std::isfinite(decoding.repetition_penalty) || decoding.repetition_penalty <= 0) {
    throw bad_input("the repetition penalty is {}; give a positive number, or 1 for none",
                    decoding.repetition_penalty);
  }
  if (!std::isfinite(decoding.presence_penalty))
    throw bad_input("the presence penalty is {}; give a finite number", decoding.presence_penalty);
  if (!std::isfinite(decoding.frequency_penalty))
    throw bad_input("the frequency penalty is {}; give a finite number", decoding.frequency_penalty);
}

void check_tokens(const Decoding& decoding, int token_count) {
  const auto check_id = [&](Token token, std::string_view place) {
    if (token < 0 || token >= token_count)
      throw bad_input("token {} is in the {}; give ids from 0 to {}", token, place, token_count - 1);
  };
  for (const Token token : decoding.allowed_tokens) check_id(token, "allowed tokens");

  int bans = 0;
  for (const auto& [token, bias] : decoding.logit_bias) {
    check_id(token, "logit bias");
    if (bias == kernels::banned) {
      ++bans;
    } else if (!std::isfinite(bias)) {
      throw bad_input("the bias of token {} is {}; give a finite number, or -inf to ban it", token, bias);
    }
  }

  const auto is_banned = [&](Token token) {
    const auto bias = decoding.logit_bias.find(token);
    return bias != decoding.logit_bias.end() && bias->second == kernels::banned;
  };
  const std::vector<Token>& allowed = decoding.allowed_tokens;
  if (allowed.empty() ? bans == token_count : std::all_of(allowed.begin(), allowed.end(), is_banned))
    throw bad_input("the logit bias bans every allowed token; leave at least one");
}

}  // namespace

void check_decoding(const Decoding& decoding, int token_count) {
  check_sampling(decoding.sampling);
  if (std::isnan(decoding.min_p) || decoding.min_p < 0 || decoding.min_p > 1)
    throw bad_input("min-p is {}; give a number from 0 to 1", decoding.min_p);
  check_penalties(decoding);
  check_tokens(decoding, token_count);
  if (decoding.top_log_probabilities < 0 || decoding.top_log_probabilities > max_top_log_probabilities) {
    throw bad_input("cannot report the top {} log-probabilities; ask for 0 to {}",
                    decoding.top_log_probabilities, max_top_log_probabilities);
  }
}

}  // namespace deltatune
