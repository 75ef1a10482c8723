#pragma once

#include "kernels/arch/block.cuh"
#include "kernels/weights/fields.hpp"

namespace deltatune::kernels {

inline u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }

inline u32 pack_f16(float x, float y) { return machine->pack(x, y, true); }
inline u32 pack(float x, float y) { return machine->pack(x, y, false); }
inline Float2 unpack(u32 pair) {
  return {machine->half_values[pair & 0xffffU], machine->half_values[pair >> 16]};
}

inline u32 pack_e4m3(Float2 low, Float2 high) {
  const auto code = [](float x) -> u32 {
    if (__builtin_isnan(x)) return 0x7f;
    const float size = __builtin_fminf(__builtin_fabsf(x), 448);
    const int exponent = __builtin_ilogbf(__builtin_fmaxf(size, 0x1p-6F));
    const int eighths = static_cast<int>(__builtin_lrintf(__builtin_ldexpf(size, 3 - exponent)));
    return (bits_of(x) >> 24 & 0x80U) | ((exponent + 6) * 8 + eighths);
  };
  return code(low.x) | code(low.y) << 8 | code(high.x) << 16 | code(high.y) << 24;
}

inline Float2 unpack_f16(u32 pair) {
  return {machine->f16_values[pair & 0xffffU], machine->f16_values[pair >> 16]};
}

template <int which>
u32 twice(u32 pair) {
  return (pair >> 16 * which & 0xffffU) * 0x10001U;
}

inline u32 multiply_add_pairs(u32 a, u32 b, u32 c) {
  return pack(unpack(a).x * unpack(b).x + unpack(c).x, unpack(a).y * unpack(b).y + unpack(c).y);
}

inline u32 pick_bytes(u32 low, u32 high, u32 nibbles) {
  u32 picked = 0;
  for (int i = 0; i < 4; ++i)
    picked |= ((u64{high} << 32 | low) >> (nibbles >> 4 * i & 7) * 8 & 0xffU) << 8 * i;
  return picked;
}

inline u32 pick_bytes_or_signs(u32 low, u32 high, u32 nibbles) {
  u32 picked = pick_bytes(low, high, nibbles);
  for (int i = 0; i < 4; ++i) {
    const u32 byte = 0xffU << 8 * i;
    if ((nibbles >> 4 * i & 8) != 0) picked = (picked >> 8 * i & 0x80U) != 0 ? picked | byte : picked & ~byte;
  }
  return picked;
}

inline int dot_int8(u32 a, u32 b, int sum) { return sum + simulator::dot_int8(a, b); }
inline u32 byte_times(u32 word, int which, u32 factor) { return field<8>(word, which) * factor; }
inline u32 minus_twice(u32 a, u32 b) { return a - 2 * b; }
inline int nearest_integer(float x) { return static_cast<int>(__builtin_lrintf(x)); }

inline float fast_exp2(float x) { return __builtin_exp2f(x); }
inline float fast_reciprocal(float x) { return 1 / x; }
inline float fast_rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
inline float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float maximum(float a, float b) { return __builtin_fmaxf(a, b); }
inline float magnitude(float x) { return __builtin_fabsf(x); }
inline float exponential(float x) { return __builtin_expf(x); }
inline float log_one_plus(float x) { return __builtin_log1pf(x); }
inline float silu(float x) { return x / (1 + __builtin_expf(-x)); }

inline Float2 sine_and_cosine(float turns) {
  constexpr float turn = 6.28318531F;
  return {__builtin_sinf(turn * turns), __builtin_cosf(turn * turns)};
}

}  // namespace deltatune::kernels
