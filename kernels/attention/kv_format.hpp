// A row of the 8-bit KV cache: one head's key or value for one token. It has a byte for each channel, and
// then an F16 scale for each group of channels. A channel's value is (byte - zero_code) * scale.
#pragma once

#include "kernels/common/types.hpp"

namespace deltatune::kernels {

struct QuantisedKv {
  static constexpr int group = 32;
  static constexpr int zero_code = 128;
  static constexpr int steps = 127;  ///< From zero to a group's largest magnitude.

  static constexpr int row_bytes(int channels) { return channels + 2 * ceil_div(channels, group); }
};

}  // namespace deltatune::kernels
