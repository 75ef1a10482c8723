// 16-bit and 8-bit arithmetic, and the special-function unit.
#pragma once

#include "kernels/arch/block.cuh"
#include "kernels/weights/fields.hpp"

namespace deltatune::kernels {

DT_DEVICE u32 bits_of(float value) { return __float_as_uint(value); }

DT_DEVICE u32 pack_f16(float x, float y) {
  u32 pair;
#if DT_SM >= 80
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
#else
  asm("{ .reg .b16 x, y; cvt.rn.f16.f32 x, %1; cvt.rn.f16.f32 y, %2; mov.b32 %0, {x, y}; }"
      : "=r"(pair)
      : "f"(x), "f"(y));
#endif
  return pair;
}

/// Two Halves in a word, `x` first in memory.
DT_DEVICE u32 pack(float x, float y) {
#if DT_SM >= 80
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
  return pair;
#else
  return pack_f16(x, y);
#endif
}

/// Four E4M3 numbers in a word, `low.x` first in memory. They saturate at 448, and NaN stays: sm_89 and
/// later.
DT_DEVICE u32 pack_e4m3(Float2 low, Float2 high) {
  u32 four;
  asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
      "  cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high}; }"
      : "=r"(four)
      : "f"(low.x), "f"(low.y), "f"(high.x), "f"(high.y));
  return four;
}

DT_DEVICE Float2 unpack_f16(u32 pair) {
  Float2 values;
  asm("{ .reg .b16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y; }"
      : "=f"(values.x), "=f"(values.y)
      : "r"(pair));
  return values;
}

DT_DEVICE Float2 unpack(u32 pair) {
#if DT_SM >= 80
  return {float_from_bits(pair << 16), float_from_bits(pair & 0xffff0000U)};
#else
  return unpack_f16(pair);
#endif
}

/// Broadcasts one Half of a pair to both halves. The instruction that uses the result does that for free.
template <int which>
DT_DEVICE u32 twice(u32 pair) {
  if constexpr (which == 0) {
    asm("{ .reg .b16 x, y; mov.b32 {x, y}, %0; mov.b32 %0, {x, x}; }" : "+r"(pair));
  } else {
    asm("{ .reg .b16 x, y; mov.b32 {x, y}, %0; mov.b32 %0, {y, y}; }" : "+r"(pair));
  }
  return pair;
}

/// a b + c on pairs of Halves, rounded once.
DT_DEVICE u32 multiply_add_pairs(u32 a, u32 b, u32 c) {
#if DT_SM >= 80
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
#else
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
#endif
  return a;
}

/// prmt: the low three bits of nibble i select byte i of the result from the eight in `low` and `high`.
DT_DEVICE u32 pick_bytes(u32 low, u32 high, u32 nibbles) { return __byte_perm(low, high, nibbles); }

/// The same with all of prmt's modes: where bit 3 of a nibble is set, the byte's top bit fills the whole
/// byte.
DT_DEVICE u32 pick_bytes_or_signs(u32 low, u32 high, u32 nibbles) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(nibbles));
  return low;
}

/// dp4a: sum + the dot product of four int8 pairs. sm_60 lacks it.
DT_DEVICE int dot_int8(u32 a, u32 b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

/// Byte `which` of a word times a factor below 256, in one instruction where there is dp4a.
DT_DEVICE u32 byte_times(u32 word, int which, u32 factor) {
#if DT_SM >= 61
  asm("dp4a.u32.u32 %0, %0, %1, 0;" : "+r"(word) : "r"(factor << 8 * which));
  return word;
#else
  return field<8>(word, which) * factor;
#endif
}

/// a - 2 b in one instruction. Written in C++, the doubling is moved into whatever made `b`, which costs two
/// more.
DT_DEVICE u32 minus_twice(u32 a, u32 b) {
  asm("mad.lo.s32 %0, %1, -2, %0;" : "+r"(a) : "r"(b));
  return a;
}

DT_DEVICE int nearest_integer(float x) { return __float2int_rn(x); }

DT_DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DT_DEVICE float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DT_DEVICE float fast_rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// a b + c, rounded once.
DT_DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }

DT_DEVICE float maximum(float a, float b) { return fmaxf(a, b); }
DT_DEVICE float magnitude(float x) { return fabsf(x); }
DT_DEVICE float exponential(float x) { return expf(x); }
DT_DEVICE float log_one_plus(float x) { return log1pf(x); }

/// Sine and cosine of an angle of less than one turn.
DT_DEVICE Float2 sine_and_cosine(float turns) {
  Float2 result;
  sincospif(2 * turns, &result.x, &result.y);
  return result;
}

/// x sigmoid(x). With tanh.approx the error is absolute: PTX allows |x| 2^-12, and an H200 gives at
/// most 1.1e-5 for |x| < 30. Below x = -6 that can exceed the rounding of the tiny result, so F16 takes the
/// exact form.
DT_DEVICE float silu(float x) {
#if DT_SM >= 80
  const float half = 0.5F * x;
  float tanh;
  asm("tanh.approx.f32 %0, %1;" : "=f"(tanh) : "f"(half));
  return half * tanh + half;
#else
  return x * fast_reciprocal(1 + fast_exp2(-1.44269504F * x));
#endif
}

}  // namespace deltatune::kernels
