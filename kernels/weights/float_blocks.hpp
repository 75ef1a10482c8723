// Floating-point codes of four and eight bits under a shared scale.
#pragma once

#include "kernels/weights/fields.hpp"

namespace deltatune::kernels {

/// Doubled, so that they are integers.
constexpr signed char doubled_e2m1_values[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

template <>
struct Block<WeightType::mxfp4> {
  u8 exponent;  ///< The scale is 2^(exponent - 127).
  u8 codes[16];

  [[nodiscard]] u32 code(u32 i) const { return packed_field<4, 16>(codes, i); }
  [[nodiscard]] float weight(u32 i) const {
    const u32 half_scale = exponent < 2 ? 0x200000U << exponent : (exponent - 1U) << 23;
    return float_from_bits(half_scale) * doubled_e2m1_values[code(i)];
  }
};

/// E4M3 has no infinity, and one NaN of each sign.
inline float e4m3_value(u32 code) {
  const u32 magnitude = code & 0x7f;
  const float value = magnitude == 0x7f ? float_from_bits(0x7fc00000)
                      : magnitude < 8   ? static_cast<float>(magnitude) * 0x1p-9F
                                        : float_from_bits((magnitude << 20) + ((127 - 7) << 23));
  return code >= 0x80 ? -value : value;
}

/// No file has this block. Checkpoints keep their scales apart, and Tensor joins the two.
template <>
struct Block<WeightType::fp8> {
  float scale;
  u8 codes[128];

  [[nodiscard]] u32 code(u32 i) const { return codes[i]; }
  [[nodiscard]] float weight(u32 i) const { return scale * e4m3_value(codes[i]); }
};

}  // namespace deltatune::kernels
