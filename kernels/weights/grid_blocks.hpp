// Blocks of 256 weights that store, for each run of eight or four, the index of a point in a fixed grid (a
// codebook). IQ2 and IQ3 points are magnitudes, with the signs kept apart. Every group's scale is an odd
// multiple of the block's.
//
// Each has `index(i)` for the point of weight i, and `level(index, i)` for its value there, in `unit`s.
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
  [[nodiscard]] u32 sign(u32 i) const { return even_sign(field<7>(word(), i / 8 % 4), i); }
  [[nodiscard]] u32 scale() const { return word() >> 28; }
};

template <u32 Group, class GridBlock>
float signed_weight(const GridBlock& block, u32 i) {
  return block.block_scale().value() * odd(block.group_scale(i / Group)) * GridBlock::unit *
         with_sign(static_cast<float>(GridBlock::level(block.index(i), i)), block.sign(i));
}

/// An IQ1 weight is -1, 0 or 1, moved up by an eighth, or down if bit 11 of its index is set.
template <u32 Group, class GridBlock>
float shifted_weight(const GridBlock& block, u32 i) {
  const u32 index = block.index(i);
  return block.block_scale().value() * odd(block.group_scale(i / Group)) * GridBlock::unit *
         (static_cast<float>(GridBlock::level(index % 2048, i)) + with_sign(1, index >> 11));
}

constexpr int iq1_level(u32 index, u32 i) { return 8 * centred(field<2>(iq1_grid[index], i % 8), 1); }

/// 8, 25 or 43.
constexpr int iq2_level(u32 point, u32 i) {
  return static_cast<int>(field<8>(0x2b1908, field<2>(point, i % 8)));
}

constexpr int iq3_level(u32 point, u32 i) { return static_cast<int>(2 * field<3>(point, i % 4) + 1); }

template <>
struct Block<WeightType::iq1_s> {
  static constexpr float unit = 0.125F;

  F16 scale;
  u8 points[32];
  u16 groups[8];  ///< Four times three high bits of a point, three bits of scale, and the shift's sign.

  static constexpr int level(u32 index, u32 i) { return iq1_level(index, i); }
  [[nodiscard]] u32 index(u32 i) const {
    const u32 group = groups[i / 32];
    return points[i / 8] | field<3>(group, i / 8 % 4) << 8 | group >> 15 << 11;
  }
  [[nodiscard]] F16 block_scale() const { return scale; }
  [[nodiscard]] u32 group_scale(u32 group) const { return field<3>(groups[group], 4); }
  [[nodiscard]] float weight(u32 i) const { return shifted_weight<32>(*this, i); }
};

template <>
struct Block<WeightType::iq1_m> {
  static constexpr float unit = 0.125F;

  u8 points[32];
  u8 high[16];    ///< For each point, its three high bits and the shift's sign.
  u16 groups[4];  ///< Four times three bits of scale, then a quarter of the block's scale.

  static constexpr int level(u32 index, u32 i) { return iq1_level(index, i); }
  [[nodiscard]] u32 index(u32 i) const { return points[i / 8] | packed_field<4>(high, i / 8) << 8; }
  [[nodiscard]] F16 block_scale() const {
    return {static_cast<u16>(groups[0] >> 12 | groups[1] >> 12 << 4 | groups[2] >> 12 << 8 |
                             groups[3] >> 12 << 12)};
  }
  [[nodiscard]] u32 group_scale(u32 group) const { return field<3>(groups[group / 4], group % 4); }
  [[nodiscard]] float weight(u32 i) const { return shifted_weight<16>(*this, i); }
};

template <>
struct Block<WeightType::iq2_xxs> {
  static constexpr float unit = 0.125F;

  F16 scale;
  struct {
    u8 points[4];
    SignsAndScale rest;
  } groups[8];

  static constexpr int level(u32 index, u32 i) { return iq2_level(iq2_xxs_grid[index], i); }
  [[nodiscard]] u32 index(u32 i) const { return groups[i / 32].points[i / 8 % 4]; }
  [[nodiscard]] u32 sign(u32 i) const { return groups[i / 32].rest.sign(i); }
  [[nodiscard]] F16 block_scale() const { return scale; }
  [[nodiscard]] u32 group_scale(u32 group) const { return groups[group].rest.scale(); }
  [[nodiscard]] float weight(u32 i) const { return signed_weight<32>(*this, i); }
};

template <>
struct Block<WeightType::iq2_xs> {
  static constexpr float unit = 0.125F;

  F16 scale;
  u16 runs[32];  ///< Nine bits of point, then seven signs.
  u8 groups[8];

  static constexpr int level(u32 index, u32 i) { return iq2_level(iq2_xs_grid[index], i); }
  [[nodiscard]] u32 index(u32 i) const { return runs[i / 8] & 511U; }
  [[nodiscard]] u32 sign(u32 i) const { return even_sign(runs[i / 8] >> 9, i); }
  [[nodiscard]] F16 block_scale() const { return scale; }
  [[nodiscard]] u32 group_scale(u32 group) const { return packed_field<4>(groups, group); }
  [[nodiscard]] float weight(u32 i) const { return signed_weight<16>(*this, i); }
};

template <>
struct Block<WeightType::iq2_s> {
  static constexpr float unit = 0.125F;

  F16 scale;
  u8 points[32], signs[32], high[8], groups[8];

  static constexpr int level(u32 index, u32 i) { return iq2_level(iq2_s_grid[index], i); }
  [[nodiscard]] u32 index(u32 i) const { return points[i / 8] | packed_field<2>(high, i / 8) << 8; }
  [[nodiscard]] u32 sign(u32 i) const { return packed_field<1>(signs, i); }
  [[nodiscard]] F16 block_scale() const { return scale; }
  [[nodiscard]] u32 group_scale(u32 group) const { return packed_field<4>(groups, group); }
  [[nodiscard]] float weight(u32 i) const { return signed_weight<16>(*this, i); }
};

template <>
struct Block<WeightType::iq3_xxs> {
  static constexpr float unit = 0.5F;

  F16 scale;
  u8 points[64];
  SignsAndScale groups[8];

  /// Its last level is 15.5, not 15.
  static constexpr int level(u32 index, u32 i) {
    const int doubled = 2 * iq3_level(iq3_xxs_grid[index], i);
    return doubled == 30 ? 31 : doubled;
  }
  [[nodiscard]] u32 index(u32 i) const { return points[i / 4]; }
  [[nodiscard]] u32 sign(u32 i) const { return groups[i / 32].sign(i); }
  [[nodiscard]] F16 block_scale() const { return scale; }
  [[nodiscard]] u32 group_scale(u32 group) const { return groups[group].scale(); }
  [[nodiscard]] float weight(u32 i) const { return signed_weight<32>(*this, i); }
};

template <>
struct Block<WeightType::iq3_s> {
  static constexpr float unit = 1;

  F16 scale;
  u8 points[64], high[8], signs[32], groups[4];

  static constexpr int level(u32 index, u32 i) { return iq3_level(iq3_s_grid[index], i); }
  [[nodiscard]] u32 index(u32 i) const { return points[i / 4] | packed_field<1>(high, i / 4) << 8; }
  [[nodiscard]] u32 sign(u32 i) const { return packed_field<1>(signs, i); }
  [[nodiscard]] F16 block_scale() const { return scale; }
  [[nodiscard]] u32 group_scale(u32 group) const { return packed_field<4>(groups, group); }
  [[nodiscard]] float weight(u32 i) const { return signed_weight<32>(*this, i); }
};

}  // namespace deltatune::kernels
