// Quantizes activations to int8, in groups of 32 under one scale, for dp4a. A quad takes a group.
// Grid: tokens, blocks of groups.
#pragma once

#include "kernels/quant/int8_group.cuh"
#include "kernels/quant/launch.hpp"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <QuantizeInt8 config>
DT_DEVICE void run(const QuantizeInt8::Params& params) {
  const int own_group = block_y() * (config.threads() / 4) + thread_index() / 4;
  const i64 group = i64{block_x()} * config.groups + smaller(own_group, config.groups - 1);
  wait_for_previous_kernel();
  release_next_kernel();

  const auto own = Int8Group::at(params.in + 32 * group, config.in_fours != 0);
  const float sums[2] = {own.sum(0), own.sum(1)};
  const float largest = max_lanes<4>(own.largest());
  const float sum = sum_lanes<4>(sums[0] + sums[1]);
  const u32 stored_sum = config.means_by_step == 0 ? bits_of(sum)
                                                   : pack(sum_lanes<4>(sums[0]) / step_columns,
                                                          sum_lanes<4>(sums[1]) / step_columns);
  if (own_group >= config.groups) return;

  Int8Activations& out = params.out[group / 2];
  const float inverse = largest > 0 ? 127 / largest : 0;
  DT_UNROLL
  for (int step = 0; step < 2; ++step)
    out.codes[member_index()][group % 2 * 2 + step] = own.codes(step, inverse);
  if (member_index() != 0) return;
  out.scales[group % 2] = is_finite(sum) ? largest * (1.0F / 127) : sum;
  out.sums[group % 2] = stored_sum;
}

}  // namespace deltatune::kernels
