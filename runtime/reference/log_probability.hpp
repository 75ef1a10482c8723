#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

namespace deltatune {

/// The log-softmax of a whole row of logits, at `token`.
inline float log_probability(std::span<const float> logits, std::size_t token) {
  const float largest = *std::max_element(logits.begin(), logits.end());
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  return logits[token] - largest - static_cast<float>(std::log(total));
}

}  // namespace deltatune
