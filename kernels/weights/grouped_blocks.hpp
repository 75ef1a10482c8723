// K-quants and IQ4_XS: blocks of 256 weights in groups of 16 or 32. A group's scale is a small multiple of
// the block's, and so is its minimum, where it has one.
#pragma once

#include "kernels/weights/simple_blocks.hpp"

namespace deltatune::kernels {

template <>
struct Block<WeightType::q2_k> {
  u8 groups[16];  ///< Four bits of scale, then four of minimum.
  u8 codes[64];
  F16 scale, min_scale;

  [[nodiscard]] u32 code(u32 i) const { return packed_field<2, 32>(codes, i); }
  [[nodiscard]] float weight(u32 i) const {
    const u32 group = groups[i / 16];
    return scale.value() * field<4>(group, 0) * code(i) - min_scale.value() * field<4>(group, 1);
  }
};

template <>
struct Block<WeightType::q3_k> {
  u8 high[32], low[64];
  u8 groups_low[8], groups_high[4];
  F16 scale;

  [[nodiscard]] u32 code(u32 i) const {
    return packed_field<2, 32>(low, i) | packed_field<1, 32>(high, i) << 2;
  }
  [[nodiscard]] int group_scale(u32 group) const {
    return centred(packed_field<4, 8>(groups_low, group) | packed_field<2, 4>(groups_high, group) << 4, 32);
  }
  [[nodiscard]] float weight(u32 i) const {
    return scale.value() * group_scale(i / 16) * centred(code(i), 4);
  }
};

/// A scale and a minimum of six bits for each of eight groups. The first four groups have a byte for each.
/// The others keep their top two bits in what those bytes leave free, and share a byte for the rest.
struct ScalesAndMinima {
  u8 first[2][4], rest[4];

  [[nodiscard]] int scale(u32 group) const { return get(0, group); }
  [[nodiscard]] int minimum(u32 group) const { return get(1, group); }

  [[nodiscard]] int get(u32 which, u32 group) const {
    const u32 byte = first[which][group % 4];
    return static_cast<int>(group < 4 ? byte & 63 : field<4>(rest[group % 4], which) | byte >> 6 << 4);
  }
};

template <>
struct Block<WeightType::q4_k> {
  F16 scale, min_scale;
  ScalesAndMinima groups;
  u8 codes[128];

  [[nodiscard]] u32 code(u32 i) const { return packed_field<4, 32>(codes, i); }
  [[nodiscard]] int group_scale(u32 group) const { return groups.scale(group); }
  [[nodiscard]] int group_min(u32 group) const { return groups.minimum(group); }
  [[nodiscard]] float weight(u32 i) const {
    return scale.value() * group_scale(i / 32) * code(i) - min_scale.value() * group_min(i / 32);
  }
};

template <>
struct Block<WeightType::q5_k> {
  F16 scale, min_scale;
  ScalesAndMinima groups;
  u8 high[32], low[128];

  [[nodiscard]] u32 code(u32 i) const {
    return packed_field<4, 32>(low, i) | packed_field<1, 32>(high, i) << 4;
  }
  [[nodiscard]] int group_scale(u32 group) const { return groups.scale(group); }
  [[nodiscard]] int group_min(u32 group) const { return groups.minimum(group); }
  [[nodiscard]] float weight(u32 i) const {
    return scale.value() * group_scale(i / 32) * code(i) - min_scale.value() * group_min(i / 32);
  }
};

template <>
struct Block<WeightType::q6_k> {
  u8 low[128], high[64];
  signed char groups[16];
  F16 scale;

  [[nodiscard]] u32 code(u32 i) const {
    return packed_field<4, 64>(low, i) | packed_field<2, 32>(high, i) << 4;
  }
  [[nodiscard]] int group_scale(u32 group) const { return groups[group]; }
  [[nodiscard]] float weight(u32 i) const {
    return scale.value() * group_scale(i / 16) * centred(code(i), 32);
  }
};

template <>
struct Block<WeightType::iq4_xs> {
  F16 scale;
  u8 groups_high[2], groups_low[4];
  u8 codes[128];

  [[nodiscard]] u32 code(u32 i) const { return packed_field<4, 16>(codes, i); }
  [[nodiscard]] int group_scale(u32 group) const {
    return centred(packed_field<4>(groups_low, group) | packed_field<2>(groups_high, group) << 4, 32);
  }
  [[nodiscard]] float weight(u32 i) const {
    return scale.value() * group_scale(i / 32) * iq4_values[code(i)];
  }
};

}  // namespace deltatune::kernels
