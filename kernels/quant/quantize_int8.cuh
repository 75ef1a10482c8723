// Quantizes activations to int8, in groups of 32 under one scale, for dp4a. A quad takes a
// group, and each member the columns that it has of a slab.
// Grid: tokens, blocks of groups.
#pragma once

#include "kernels/quant/launch.hpp"
#include "kernels/quant/slab.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <QuantizeInt8 config>
DT_DEVICE void run(const QuantizeInt8::Params& params) {
  const int own_group = block_y() * (config.threads() / 4) + thread_index() / 4;
  const i64 group = i64{block_x()} * config.groups + smaller(own_group, config.groups - 1);
  wait_for_previous_kernel();
  release_next_kernel();

  Vector x;
  float largest = 0;
  float sums[2] = {};
  DT_UNROLL
  for (int i = 0; i < vector_size; i += 2) {
    const int column = i / 4 * step_columns + step_column(config.in_fours != 0, member_index(), i % 4);
    const Float2 pair = load_two(params.in + 32 * group + column);
    x[i] = pair.x;
    x[i + 1] = pair.y;
    largest = maximum(largest, maximum(maximum(pair.x, -pair.x), maximum(pair.y, -pair.y)));
    sums[i / 4] += pair.x + pair.y;
  }
  largest = max_lanes<4>(largest);
  const float sum = sum_lanes<4>(sums[0] + sums[1]);
  const u32 stored_sum = config.means_by_step == 0 ? bits_of(sum)
                                                   : pack(sum_lanes<4>(sums[0]) / step_columns,
                                                          sum_lanes<4>(sums[1]) / step_columns);
  if (own_group >= config.groups) return;

  Int8Activations& out = params.out[group / 2];
  const float inverse = largest > 0 ? 127 / largest : 0;
  DT_UNROLL
  for (int step = 0; step < 2; ++step) {
    u32 codes = 0;
    DT_UNROLL
    for (int i = 0; i < 4; ++i) codes |= (nearest_integer(x[4 * step + i] * inverse) & 0xffU) << 8 * i;
    out.codes[member_index()][group % 2 * 2 + step] = codes;
  }
  if (member_index() != 0) return;
  // `maximum` ignores NaN, so the sum is used to propagate it.
  out.scales[group % 2] = is_finite(sum) ? largest * (1.0F / 127) : sum;
  out.sums[group % 2] = stored_sum;
}

}  // namespace deltatune::kernels
