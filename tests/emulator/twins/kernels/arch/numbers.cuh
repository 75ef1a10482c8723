#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

inline float float_from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }
inline u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }

inline u32 pack_f16(float x, float y) { return machine->pack(x, y, true); }
inline u32 pack(float x, float y) { return machine->pack(x, y, false); }
inline Float2 unpack(u32 pair) {
  return {machine->half_values[pair & 0xffffU], machine->half_values[pair >> 16]};
}

inline float fast_exp2(float x) { return __builtin_exp2f(x); }
inline float fast_reciprocal(float x) { return 1 / x; }
inline float fast_rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
inline float maximum(float a, float b) { return __builtin_fmaxf(a, b); }
inline float log_one_plus(float x) { return __builtin_log1pf(x); }
inline float silu(float x) { return x / (1 + __builtin_expf(-x)); }

inline Float2 sine_and_cosine(float turns) {
  constexpr float turn = 6.28318531F;
  return {__builtin_sinf(turn * turns), __builtin_cosf(turn * turns)};
}

}  // namespace deltatune::kernels
