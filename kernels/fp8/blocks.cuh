// A block of 128 FP8 columns: its scale, its weights in a slab, and its promotion. launch.hpp has the scheme.
#pragma once

#include "kernels/fp8/launch.hpp"
#include "kernels/quant/codec.cuh"
#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

DT_DEVICE float largest_of(float largest, float x) { return maximum(largest, magnitude(x)); }

/// Takes a block's largest magnitude to E4M3's. The floor keeps the ratio of two scales finite.
DT_DEVICE float e4m3_scale(float largest) { return maximum(largest, 0x1p-40F) * (1.0F / 448); }

/// A lane's share of one block of a band. A slab's words are an MMA's A operand as they lie.
struct Fp8Weights {
  Fragment<fp8_block_halves> codes;
  Float2 scales;  ///< Of the lane's two rows.

  /// From global or shared memory.
  static DT_DEVICE Fp8Weights at(const u8* slab, int block) {
    u32 scales[2];
    stream_words<2>(scales, slab + scales_offset(block));
    Fp8Weights weights{.scales = {float_from_bits(scales[0]), float_from_bits(scales[1])}};
    DT_UNROLL
    for (int run = 0; run < runs; ++run)
      stream_words<4>(weights.codes.pairs + 4 * run, slab + codes_offset(block) + run * run_bytes);
    return weights;
  }

  DT_DEVICE void write(u8* slab, int block) const {
    DT_UNROLL
    for (int run = 0; run < runs; ++run) {
      const u32* words = codes.pairs + 4 * run;
      store(reinterpret_cast<Half*>(slab + codes_offset(block) + run * run_bytes),
            Packed{{words[0], words[1], words[2], words[3]}});
    }
    if (member_index() == 0) store(reinterpret_cast<float*>(slab + scales_offset(block)), scales);
  }

 private:
  static constexpr int runs = 4;  ///< Of four words, which one MMA takes.
  static constexpr int run_bytes = warp_size * 16;

  static DT_DEVICE int codes_offset(int block) { return block * runs * run_bytes + lane_index() * 16; }
  static DT_DEVICE int scales_offset(int block) { return slab_weights + quad_index() * 16 + block * 8; }
};

/// Adds the tensor cores' product of a block to a band's accumulator.
template <int tokens>
DT_DEVICE void promote(float* sums, const Accumulator<tokens>& product, Float2 row_scales) {
  DT_UNROLL
  for (int i = 0; i < tokens / 2; ++i)
    sums[i] = multiply_add(product.values[i], i % 4 < 2 ? row_scales.x : row_scales.y, sums[i]);
}

/// Multiplies a band's accumulator by each token's factor.
template <int tokens>
DT_DEVICE void change_units(float* sums, const float* factors) {
  DT_UNROLL
  for (int token = 0; token < tokens; token += step_columns) {
    const Float4 own = load_four(factors + token + 4 * member_index());
    DT_UNROLL
    for (int i = 0; i < 8; ++i) sums[token / 2 + i] *= own.values[i / 4 * 2 + i % 2];
  }
}

}  // namespace deltatune::kernels
