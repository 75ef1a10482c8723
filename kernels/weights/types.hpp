// The ways in which a matrix's weights can be stored. NVRTC reads this too, so it includes nothing.
#pragma once

namespace deltatune::kernels {

/// Numbered as in a GGUF file.
enum class WeightType : int {
  f32 = 0,
  f16 = 1,
  q4_0 = 2,
  q4_1 = 3,
  q5_0 = 6,
  q5_1 = 7,
  q8_0 = 8,
  q2_k = 10,
  q3_k = 11,
  q4_k = 12,
  q5_k = 13,
  q6_k = 14,
  iq2_xxs = 16,
  iq2_xs = 17,
  iq3_xxs = 18,
  iq1_s = 19,
  iq4_nl = 20,
  iq3_s = 21,
  iq2_s = 22,
  iq4_xs = 23,
  iq1_m = 29,
  bf16 = 30,
  mxfp4 = 39,
  fp8 = 256  ///< E4M3 from safetensors, which GGUF does not have.
};

/// A row is a whole number of blocks.
struct BlockSize {
  int weights, bytes;
};

constexpr BlockSize block_size(WeightType type) {
  // clang-format off
  switch (type) {
    case WeightType::f32: return {1, 4};
    case WeightType::f16:
    case WeightType::bf16: return {1, 2};
    case WeightType::mxfp4: return {32, 17};
    case WeightType::q4_0:
    case WeightType::iq4_nl: return {32, 18};
    case WeightType::q4_1: return {32, 20};
    case WeightType::q5_0: return {32, 22};
    case WeightType::q5_1: return {32, 24};
    case WeightType::q8_0: return {32, 34};
    case WeightType::fp8: return {128, 132};
    case WeightType::iq1_s: return {256, 50};
    case WeightType::iq1_m: return {256, 56};
    case WeightType::iq2_xxs: return {256, 66};
    case WeightType::iq2_xs: return {256, 74};
    case WeightType::iq2_s: return {256, 82};
    case WeightType::q2_k: return {256, 84};
    case WeightType::iq3_xxs: return {256, 98};
    case WeightType::q3_k:
    case WeightType::iq3_s: return {256, 110};
    case WeightType::iq4_xs: return {256, 136};
    case WeightType::q4_k: return {256, 144};
    case WeightType::q5_k: return {256, 176};
    case WeightType::q6_k: return {256, 210};
  }
  // clang-format on
  return {};
}

constexpr bool is_in_gguf(WeightType type) { return type != WeightType::fp8; }
constexpr bool is_quantised(WeightType type) { return block_size(type).weights > 1; }

}  // namespace deltatune::kernels
