#include "runtime/api/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// In [0, 1). The standard fixes the engine and its seeding, though not its distributions.
double uniform_draw(std::uint64_t seed, int position) {
  std::seed_seq words{seed & 0xffffffffU, seed >> 32, static_cast<std::uint64_t>(position)};
  return static_cast<double>(std::mt19937_64(words)() >> 11) * 0x1p-53;
}

}  // namespace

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

Token sample(std::span<const float> logits, const Sampling& sampling, int position) {
  const auto likelier = [&](Token a, Token b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  };
  const float largest = *std::max_element(logits.begin(), logits.end());
  const auto weight = [&](Token token) { return std::exp((logits[token] - largest) / sampling.temperature); };

  std::vector<Token> kept(logits.size());
  std::iota(kept.begin(), kept.end(), 0);
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(kept)) {
    std::partial_sort(kept.begin(), kept.begin() + sampling.top_k, kept.end(), likelier);
    kept.resize(sampling.top_k);
  }
  double total = 0;
  for (const Token token : kept) total += weight(token);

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

  double rest = uniform_draw(sampling.seed, position) * total;
  for (const Token token : kept) {
    rest -= weight(token);
    if (rest < 0) return token;
  }
  return *std::min_element(kept.begin(), kept.end(), likelier);  // Rounding left a sliver.
}

}  // namespace deltatune
