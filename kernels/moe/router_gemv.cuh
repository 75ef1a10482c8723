// The router's logits in f32, on any generation. A warp takes a few outputs of a few tokens.
// Grid: blocks of outputs, tiles of tokens.
#pragma once

#include "kernels/moe/warp_products.cuh"

namespace deltatune::kernels {

template <RouterGemv config>
DT_DEVICE void run(const RouterGemv::Params& params) {
  constexpr int outputs = config.outputs_per_warp;
  const int first_output = (block_x() * config.warps + warp_index()) * outputs;
  const int first_token = block_y() * config.tile_tokens;
  const float* weight = params.weight + i64{first_output} * config.hidden;
  release_next_kernel();
  if (first_output >= params.outputs) return wait_for_previous_kernel();
  if (block_y() == 0) prefetch<outputs * config.hidden * 4>(weight);
  wait_for_previous_kernel();

  const float sum = warp_products<outputs, config.tile_tokens, config.hidden>(
      config.hidden, [&](int row, int column) { return load(weight + row * config.hidden + column); },
      [&](int token, int column) {
        const i64 row = smaller(first_token + token, params.tokens - 1);
        return load(static_cast<const Residual*>(params.residual) + row * config.hidden + column);
      });
  const int token = first_token + lane_index() / outputs;
  if (lane_index() < outputs * config.tile_tokens && token < params.tokens)
    params.logits[i64{token} * params.outputs + first_output + lane_index() % outputs] = sum;
}

}  // namespace deltatune::kernels
