// What GGUF blocks are made of: 16-bit numbers, and small fields packed into bytes.
#pragma once

#include "kernels/common/types.hpp"
#include "kernels/weights/types.hpp"

namespace deltatune::kernels {

/// One block, byte for byte as a file holds it. `weight(i)` decodes its i-th weight.
template <WeightType>
struct Block;

inline float float_from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }

struct F16 {
  u16 bits;

  [[nodiscard]] float value() const {
#ifdef __CUDA_ARCH__
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
    return wide;
#else
    const u32 magnitude = bits & 0x7fffU;
    const u32 bias = magnitude >= 0x7c00U ? 255 - 31 : 127 - 15;
    const float wide = magnitude < 0x400U ? static_cast<float>(magnitude) * 0x1p-24F
                                          : float_from_bits((magnitude << 13) + (bias << 23));
    return (bits & 0x8000U) != 0 ? -wide : wide;
#endif
  }
};

struct BF16 {
  u16 bits;

  [[nodiscard]] float value() const { return float_from_bits(u32{bits} << 16); }
};

/// The `index`-th field of `Bits` bits, counted from the word's low end.
template <u32 Bits>
constexpr u32 field(u32 word, u32 index) {
  return word >> (index * Bits) & ((1U << Bits) - 1);
}

/// The `index`-th field where each run of `Run` bytes is filled in layers: the lowest field of every byte,
/// then the next of every byte, and so on. With a run of one byte, the fields simply follow each other.
template <u32 Bits, u32 Run = 1>
constexpr u32 packed_field(const u8* bytes, u32 index) {
  constexpr u32 layers = 8 / Bits;
  return field<Bits>(bytes[index / (Run * layers) * Run + index % Run], index / Run % layers);
}

/// For a code whose zero lies at `zero`.
constexpr int centred(u32 code, int zero) { return static_cast<int>(code) - zero; }

}  // namespace deltatune::kernels
