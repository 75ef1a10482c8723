// Quantizes activations to int8, 256 under one scale, for QuantGemmInt8. A warp takes a slab's columns, a
// quad two steps, and each member the columns that it has of those. Grid: tokens, blocks of slabs.
#pragma once

#include "kernels/quant/launch.hpp"
#include "kernels/quant/slab.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// The scale for a warp's values. It is never zero, as the GEMM keeps its sums in units of it.
DT_DEVICE float int8_scale(const Vector& x) {
  float largest = 0x1p-40F;
  DT_UNROLL
  for (int i = 0; i < vector_size; ++i) largest = maximum(largest, maximum(x[i], -x[i]));
  return max_lanes(largest) * (1.0F / 127);
}

template <QuantizeInt8Slabs config>
DT_DEVICE void run(const QuantizeInt8Slabs::Params& params) {
  const int slab = block_y() * QuantizeInt8Slabs::warps + warp_index();
  const i64 index = i64{block_x()} * config.across + slab;
  const Half* in = params.in + index * slab_columns;
  wait_for_previous_kernel();
  release_next_kernel();
  if (slab >= config.across) return;

  const Vector previous = load(in - (slab > 0 ? slab_columns : 0) + lane_index() * vector_size);
  Vector x;
  float sums[2] = {};
  DT_UNROLL
  for (int i = 0; i < vector_size; i += 2) {
    const int column = i / 4 * step_columns + step_column(config.in_fours != 0, member_index(), i % 4);
    const Float2 pair = load_two(in + 32 * quad_index() + column);
    x[i] = pair.x;
    x[i + 1] = pair.y;
    sums[i / 4] += pair.x + pair.y;
  }
  // `maximum` ignores NaN, which reaches the result through the sum.
  const float scale = int8_scale(x) + 0 * sum_lanes(sums[0] + sums[1]);
  const float inverse = 1 / scale;
  const float rescale = int8_scale(previous) * inverse;

  Int8Slab& out = params.out[index];
  DT_UNROLL
  for (int step = 0; step < 2; ++step) {
    u32 codes = 0;
    DT_UNROLL
    for (int i = 0; i < 4; ++i) codes |= (nearest_integer(x[4 * step + i] * inverse) & 0xffU) << 8 * i;
    out.codes[quad_index() / 2][member_index()][quad_index() % 2 * 2 + step] = codes;
    sums[step] = sum_lanes<4>(sums[step]) * inverse / step_columns;
  }
  if (member_index() == 0) out.means[quad_index()] = pack(sums[0], sums[1]);
  if (lane_index() != 0) return;
  out.scale = scale;
  out.rescale = rescale;
}

}  // namespace deltatune::kernels
