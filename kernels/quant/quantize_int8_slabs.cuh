// Quantizes activations to int8, 256 under one scale, for QuantGemmInt8. A warp takes a slab's columns, and a
// quad a group of 32.
// Grid: tokens, blocks of slabs.
#pragma once

#include "kernels/quant/int8_group.cuh"
#include "kernels/quant/launch.hpp"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// The scale for a warp's values. It is never zero, as the GEMM keeps its sums in units of it.
DT_DEVICE float int8_scale(const Int8Group& own) {
  return max_lanes(maximum(own.largest(), 0x1p-40F)) * (1.0F / 127);
}

template <QuantizeInt8Slabs config>
DT_DEVICE void run(const QuantizeInt8Slabs::Params& params) {
  const int slab = block_y() * QuantizeInt8Slabs::warps + warp_index();
  const i64 index = i64{block_x()} * config.across + slab;
  const Half* in = params.in + index * slab_columns;
  wait_for_previous_kernel();
  release_next_kernel();
  if (slab >= config.across) return;

  const Int8Group previous{load(in - (slab > 0 ? slab_columns : 0) + lane_index() * vector_size)};
  const auto own = Int8Group::at(in + 32 * quad_index(), config.in_fours != 0);
  const float scale = int8_scale(own) + 0 * sum_lanes(own.sum(0) + own.sum(1));
  const float inverse = 1 / scale;
  const float rescale = int8_scale(previous) * inverse;

  Int8Slab& out = params.out[index];
  float means[2];
  DT_UNROLL
  for (int step = 0; step < 2; ++step) {
    out.codes[quad_index() / 2][member_index()][quad_index() % 2 * 2 + step] = own.codes(step, inverse);
    means[step] = sum_lanes<4>(own.sum(step)) * inverse / step_columns;
  }
  if (member_index() == 0) out.means[quad_index()] = pack(means[0], means[1]);
  if (lane_index() != 0) return;
  out.scale = scale;
  out.rescale = rescale;
}

}  // namespace deltatune::kernels
