// Blocks of 256 weights that store, for each run of eight or four, the index of a point in a fixed grid (a
// codebook). IQ2 and IQ3 points are magnitudes, with the signs kept apart. Every group's scale is an odd
// multiple.
#pragma once

#include "kernels/weights/fields.hpp"
#include "kernels/weights/grids.hpp"

namespace deltatune::kernels {

constexpr float odd(u32 number) { return static_cast<float>(2 * number + 1); }
constexpr float with_sign(float magnitude, u32 negative) { return negative != 0 ? -magnitude : magnitude; }

/// Seven signs are stored, and the eighth makes the number of minus signs even.
constexpr u32 even_sign(u32 seven, u32 i) {
  constexpr u32 parity_of_nibble = 0x6996;
  return field<1>(seven | field<1>(parity_of_nibble, (seven ^ seven >> 4) & 15) << 7, i % 8);
}

/// What IQ2_XXS and IQ3_XXS hold for 32 weights: four times seven signs, then four bits of scale.
struct SignsAndScale {
  u16 halves[2];

  [[nodiscard]] u32 word() const { return halves[0] | u32{halves[1]} << 16; }
  [[nodiscard]] float signed_scale(u32 i) const {
    return with_sign(odd(word() >> 28), even_sign(field<7>(word(), i / 8 % 4), i));
  }
};

/// -1, 0 or 1, moved up or down by an eighth.
inline float iq1_value(u32 point, u32 i, u32 down) {
  return centred(field<2>(iq1_grid[point], i % 8), 1) + with_sign(0.125F, down);
}

/// An eighth of 8, 25 or 43.
constexpr float iq2_magnitude(u32 levels, u32 i) {
  return 0.125F * field<8>(0x2b1908, field<2>(levels, i % 8));
}

template <>
struct Block<WeightType::iq1_s> {
  F16 scale;
  u8 points[32];
  u16 groups[8];  ///< Four times three high bits of a point, three bits of scale, and the shift's sign.

  [[nodiscard]] float weight(u32 i) const {
    const u32 group = groups[i / 32];
    const u32 point = points[i / 8] | field<3>(group, i / 8 % 4) << 8;
    return scale.value() * odd(field<3>(group, 4)) * iq1_value(point, i, group >> 15);
  }
};

template <>
struct Block<WeightType::iq1_m> {
  u8 points[32];
  u8 high[16];    ///< For each point, its three high bits and the shift's sign.
  u16 groups[4];  ///< Four times three bits of scale, then a quarter of the block's scale.

  [[nodiscard]] F16 block_scale() const {
    return {static_cast<u16>(groups[0] >> 12 | groups[1] >> 12 << 4 | groups[2] >> 12 << 8 |
                             groups[3] >> 12 << 12)};
  }
  [[nodiscard]] float weight(u32 i) const {
    const u32 extra = packed_field<4>(high, i / 8);
    const u32 point = points[i / 8] | (extra & 7) << 8;
    return block_scale().value() * odd(field<3>(groups[i / 64], i / 16 % 4)) *
           iq1_value(point, i, extra >> 3);
  }
};

template <>
struct Block<WeightType::iq2_xxs> {
  F16 scale;
  struct {
    u8 points[4];
    SignsAndScale rest;
  } groups[8];

  [[nodiscard]] float weight(u32 i) const {
    const auto& group = groups[i / 32];
    return scale.value() * group.rest.signed_scale(i) *
           iq2_magnitude(iq2_xxs_grid[group.points[i / 8 % 4]], i);
  }
};

template <>
struct Block<WeightType::iq2_xs> {
  F16 scale;
  u16 runs[32];  ///< Nine bits of point, then seven signs.
  u8 groups[8];

  [[nodiscard]] float weight(u32 i) const {
    const u32 run = runs[i / 8];
    return scale.value() * odd(packed_field<4>(groups, i / 16)) *
           with_sign(iq2_magnitude(iq2_xs_grid[run & 511], i), even_sign(run >> 9, i));
  }
};

template <>
struct Block<WeightType::iq2_s> {
  F16 scale;
  u8 points[32], signs[32], high[8], groups[8];

  [[nodiscard]] float weight(u32 i) const {
    const u32 point = points[i / 8] | packed_field<2>(high, i / 8) << 8;
    return scale.value() * odd(packed_field<4>(groups, i / 16)) *
           with_sign(iq2_magnitude(iq2_s_grid[point], i), packed_field<1>(signs, i));
  }
};

template <>
struct Block<WeightType::iq3_xxs> {
  F16 scale;
  u8 points[64];
  SignsAndScale groups[8];

  [[nodiscard]] float weight(u32 i) const {
    const u32 level = field<3>(iq3_xxs_grid[points[i / 4]], i % 4);
    return scale.value() * groups[i / 32].signed_scale(i) * (level == 7 ? 15.5F : odd(level));
  }
};

template <>
struct Block<WeightType::iq3_s> {
  F16 scale;
  u8 points[64], high[8], signs[32], groups[4];

  [[nodiscard]] float weight(u32 i) const {
    const u32 point = points[i / 4] | packed_field<1>(high, i / 4) << 8;
    return scale.value() * odd(packed_field<4>(groups, i / 32)) *
           with_sign(odd(field<3>(iq3_s_grid[point], i % 4)), packed_field<1>(signs, i));
  }
};

}  // namespace deltatune::kernels
