#include "runtime/sampling/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/sampling/philox.hpp"
#include "runtime/sampling/check.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

using kernels::Adjustment;

/// Orders tokens by falling logit, and those of a tie by id.
struct Likelier {
  std::span<const float> logits;

  bool operator()(Token a, Token b) const {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  }
};

/// Likeliest first. A count of 0 gives all, by id.
std::vector<Token> top_tokens(std::span<const float> logits, int count) {
  std::vector<Token> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  if (count > 0) {
    std::partial_sort(tokens.begin(), tokens.begin() + count, tokens.end(), Likelier{logits});
    tokens.resize(count);
  }
  return tokens;
}

/// The order in which the kept tokens are walked decides what a seed gives, so it must never change.
Token sample(std::span<const float> logits, const Decoding& decoding, int top_k, double uniform) {
  const Sampling& sampling = decoding.sampling;
  const Likelier likelier{logits};
  const float largest = *std::max_element(logits.begin(), logits.end());
  const auto weight = [&](Token token) { return std::exp((logits[token] - largest) / sampling.temperature); };
  const auto weight_of = [&](const std::vector<Token>& tokens) {
    return std::accumulate(tokens.begin(), tokens.end(), 0.0,
                           [&](double sum, Token token) { return sum + weight(token); });
  };

  std::vector<Token> kept = top_tokens(logits, top_k);
  double total = weight_of(kept);

  if (sampling.top_p < 1) {
    // A heap, since the nucleus is mostly a few tokens out of hundreds of thousands.
    const auto less_likely = [&](Token a, Token b) { return likelier(b, a); };
    std::make_heap(kept.begin(), kept.end(), less_likely);
    const double wanted = sampling.top_p * total;
    auto nucleus = kept.end();
    for (total = 0; total < wanted && nucleus != kept.begin(); total += weight(*--nucleus)) {
      std::pop_heap(kept.begin(), nucleus, less_likely);
    }
    kept.erase(kept.begin(), nucleus);
  }

  if (decoding.min_p > 0) {
    std::erase_if(kept, [&](Token token) { return weight(token) < decoding.min_p; });
    total = weight_of(kept);
  }

  double rest = uniform * total;
  for (const Token token : kept) {
    rest -= weight(token);
    if (rest < 0) return token;
  }
  return *std::min_element(kept.begin(), kept.end(), likelier);  // Rounding left a sliver.
}

/// As in scores, the padding has its share of the softmax.
void report(std::span<const float> logits, int token_count, int count, SampledToken& sampled) {
  const float largest = *std::max_element(logits.begin(), logits.end());
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  const auto log_probability = [&](Token token) {
    return logits[token] - largest - static_cast<float>(std::log(total));
  };

  sampled.log_probability = log_probability(sampled.token);
  for (const Token token : top_tokens(logits.first(token_count), count))
    sampled.likeliest.push_back({token, log_probability(token)});
}

/// Adds one that does nothing, if there is none.
Adjustment& adjustment_of(Token token, std::vector<Adjustment>& adjustments) {
  const auto id = static_cast<kernels::u32>(token);
  const auto place = std::partition_point(adjustments.begin(), adjustments.end(),
                                          [&](const Adjustment& other) { return other.token < id; });
  return place != adjustments.end() && place->token == id ? *place
                                                          : *adjustments.insert(place, {.token = id});
}

}  // namespace

Sampler::Sampler(Decoding decoding, std::span<const Token> prompt, int token_count)
    : decoding_(std::move(decoding)), token_count_(token_count) {
  check_decoding(decoding_, token_count_);
  if (Sampling& sampling = decoding_.sampling; std::signbit(sampling.temperature))  // It is `no_temperature`.
    sampling.temperature = sampling.top_k > 0 || sampling.top_p < 1 || decoding_.min_p > 0 ? 1 : 0;

  if (!decoding_.allowed_tokens.empty()) allowed_.resize(kernels::ceil_div(token_count_, 8));
  for (const Token token : decoding_.allowed_tokens) allowed_[token / 8] |= 1 << token % 8;

  std::map<Token, Adjustment> by_token;
  for (const auto& [token, bias] : decoding_.logit_bias) by_token[token].bias = bias;
  if (decoding_.repetition_penalty != 1) {
    for (const Token token : prompt) {
      if (token >= 0 && token < token_count_) by_token[token].repeated = 1;
    }
  }
  for (auto& [token, adjustment] : by_token) {
    adjustment.token = token;
    adjustments_.push_back(adjustment);
  }
}

void Sampler::add_generated(Token token) {
  if (has_penalties() && token >= 0 && token < token_count_)
    adjustment_of(token, adjustments_).add_generated();
}

void Sampler::set_mask(std::span<const std::uint32_t> mask) {
  static_assert(std::endian::native == std::endian::little);
  masked_.resize(kernels::ceil_div(token_count_, 8));
  std::memcpy(masked_.data(), mask.data(), masked_.size());
  if (token_count_ % 8 != 0) masked_.back() &= (1 << token_count_ % 8) - 1;
  for (std::size_t i = 0; i < allowed_.size(); ++i) masked_[i] &= allowed_[i];
  for (const auto& [token, bias] : decoding_.logit_bias) {
    if (bias == kernels::banned) masked_[token / 8] &= ~(1 << token % 8);
  }
  if (std::ranges::all_of(masked_, [](std::uint8_t bits) { return bits == 0; }))
    throw bad_input(
        "the constraint leaves no token to choose; check it against any allowed or banned tokens");
}

bool Sampler::takes_best_token() const {
  return top_k() == 1 && reported() == 0 && !has_penalties() && adjustments_.empty() && allowed().empty();
}

SampledToken Sampler::draw(std::span<const float> logits, int position) const {
  const std::vector<float> row = adjusted(logits);
  SampledToken sampled;
  sampled.token = top_k() == 1 ? static_cast<Token>(std::max_element(row.begin(), row.end()) - row.begin())
                               : sample(row, decoding_, top_k(),
                                        kernels::uniform_draw(decoding_.sampling.seed, position));
  if (reported() > 0) report(logits, token_count_, reported(), sampled);
  return sampled;
}

int Sampler::top_k() const {
  const Sampling& sampling = decoding_.sampling;
  if (sampling.temperature == 0) return 1;
  return sampling.top_k < token_count_ ? sampling.top_k : 0;
}

int Sampler::reported() const { return std::min(decoding_.top_log_probabilities, token_count_); }

bool Sampler::has_penalties() const {
  return decoding_.repetition_penalty != 1 || decoding_.presence_penalty != 0 ||
         decoding_.frequency_penalty != 0;
}

std::vector<float> Sampler::adjusted(std::span<const float> logits) const {
  std::vector<float> row(logits.begin(), logits.begin() + token_count_);
  for (const Adjustment& adjustment : adjustments_)
    row[adjustment.token] = adjustment.apply(row[adjustment.token], penalties());
  const std::span<const std::uint8_t> bits = allowed();
  if (bits.empty()) return row;
  for (Token token = 0; token < token_count_; ++token) {
    if ((bits[token / 8] >> token % 8 & 1) == 0) row[token] = kernels::banned;
  }
  return row;
}

}  // namespace deltatune
