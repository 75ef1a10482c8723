// Unquantised types, and blocks of 32 weights under one scale.
#pragma once

#include "kernels/weights/fields.hpp"

namespace deltatune::kernels {

template <>
struct Block<WeightType::f32> {
  float number;

  [[nodiscard]] float weight(u32 /*i*/) const { return number; }
};

template <>
struct Block<WeightType::f16> {
  F16 number;

  [[nodiscard]] float weight(u32 /*i*/) const { return number.value(); }
};

template <>
struct Block<WeightType::bf16> {
  BF16 number;

  [[nodiscard]] float weight(u32 /*i*/) const { return number.value(); }
};

template <>
struct Block<WeightType::q4_0> {
  F16 scale;
  u8 codes[16];

  [[nodiscard]] u32 code(u32 i) const { return packed_field<4, 16>(codes, i); }
  [[nodiscard]] float weight(u32 i) const { return scale.value() * centred(code(i), 8); }
};

template <>
struct Block<WeightType::q4_1> {
  F16 scale, offset;
  u8 codes[16];

  [[nodiscard]] u32 code(u32 i) const { return packed_field<4, 16>(codes, i); }
  [[nodiscard]] float weight(u32 i) const { return scale.value() * code(i) + offset.value(); }
};

struct FiveBitCodes {
  u8 high[4], low[16];

  [[nodiscard]] u32 operator[](u32 i) const {
    return packed_field<4, 16>(low, i) | packed_field<1>(high, i) << 4;
  }
};

template <>
struct Block<WeightType::q5_0> {
  F16 scale;
  FiveBitCodes codes;

  [[nodiscard]] u32 code(u32 i) const { return codes[i]; }
  [[nodiscard]] float weight(u32 i) const { return scale.value() * centred(code(i), 16); }
};

template <>
struct Block<WeightType::q5_1> {
  F16 scale, offset;
  FiveBitCodes codes;

  [[nodiscard]] u32 code(u32 i) const { return codes[i]; }
  [[nodiscard]] float weight(u32 i) const { return scale.value() * code(i) + offset.value(); }
};

template <>
struct Block<WeightType::q8_0> {
  F16 scale;
  u8 codes[32];

  [[nodiscard]] u32 code(u32 i) const { return codes[i]; }
  [[nodiscard]] float weight(u32 i) const { return scale.value() * static_cast<signed char>(codes[i]); }
};

/// What a code of IQ4_NL or IQ4_XS stands for: constants of the format, from ggml (MIT licence).
constexpr signed char iq4_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                        1,    13,   25,  38,  53,  69,  89,  113};

template <>
struct Block<WeightType::iq4_nl> {
  F16 scale;
  u8 codes[16];

  [[nodiscard]] u32 code(u32 i) const { return packed_field<4, 16>(codes, i); }
  [[nodiscard]] float weight(u32 i) const { return scale.value() * iq4_values[code(i)]; }
};

}  // namespace deltatune::kernels
