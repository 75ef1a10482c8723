// What penalties and a bias do to one logit. The host and the kernels share it, so they agree to the bit.
#pragma once

#include "kernels/common/types.hpp"

namespace deltatune::kernels {

constexpr float largest_float = 0x1.fffffep127F;

/// The logit of a token that cannot be sampled.
constexpr float banned = __builtin_bit_cast(float, 0xff800000U);

template <class Real>
constexpr float saturated(Real x) {
  return x > largest_float ? largest_float : x < -largest_float ? -largest_float : static_cast<float>(x);
}

struct Penalties {
  float repetition, presence, frequency;
};

struct Adjustment {
  u32 token : 31;
  u32 repeated : 1;  ///< It is in the prompt, or was generated.
  float bias;        ///< May be `banned`.
  int times_generated;

  constexpr void add_generated() {
    repeated = 1;
    ++times_generated;
  }

  /// No penalty bans a token, however large: some token must be left to sample.
  [[nodiscard]] constexpr float apply(float logit, const Penalties& penalties) const {
    if (bias == banned) return banned;
    if (repeated != 0) logit = logit > 0 ? logit / penalties.repetition : logit * penalties.repetition;
    const float offset = times_generated == 0
                             ? bias
                             : saturated(bias - (penalties.presence +
                                                 static_cast<double>(times_generated) * penalties.frequency));
    return saturated(saturated(logit) + offset);
  }
};

}  // namespace deltatune::kernels
