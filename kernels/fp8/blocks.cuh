// A block of 128 FP8 columns: how it is quantized, and where a slab has its scales.
#pragma once

#include "kernels/fp8/launch.hpp"
#include "kernels/quant/fp8_codes.cuh"
#include "kernels/tiles/register_tile.cuh"

namespace deltatune::kernels {

/// A quad's four scales in a slab: its two rows' of the first block, and then of the second.
constexpr int fp8_scales_offset(int quad, int block = 0) {
  return fp8_slabs.format().group_scales_offset(4 * quad + 2 * block);
}
constexpr int fp8_quad_scale_bytes = fp8_scales_offset(1) - fp8_scales_offset(0);

DT_DEVICE float largest_of(float largest, Float2 x) {
  return maximum(largest, maximum(magnitude(x.x), magnitude(x.y)));
}

/// Takes a block's largest magnitude to E4M3's. The floor keeps its inverse finite.
DT_DEVICE float e4m3_scale(float largest) { return maximum(largest, 0x1p-40F) * (1.0F / 448); }

/// A block of 16 rows in Halves, of which a lane has two rows.
struct UnquantizedBlock {
  Fragment<quarter_columns> quarters[2];

  /// Of the lane's share of a row.
  [[nodiscard]] DT_DEVICE float largest(int row) const {
    constexpr int pairs = quarter_columns / 4;
    float result = 0;
    DT_UNROLL
    for (int i = row; i < 2 * pairs; i += 2)
      result = largest_of(result, unpack(quarters[i / pairs].pairs[i % pairs]));
    return result;
  }

  [[nodiscard]] DT_DEVICE Packed codes(int quarter, int row, float scale) const {
    const float inverse = fast_reciprocal(scale);
    Packed steps;
    DT_UNROLL
    for (int step = 0; step < steps_per_quarter; ++step) {
      const u32* pairs = quarters[quarter].pairs + 4 * step + row;
      steps.pairs[step] = pack_e4m3(unpack(pairs[0]) * inverse, unpack(pairs[2]) * inverse);
    }
    return steps;
  }
};

DT_DEVICE void store_codes(u8* to, const Packed& codes) { store(reinterpret_cast<Half*>(to), codes); }

}  // namespace deltatune::kernels
