// Adds the weighted results of each token's experts to its residual, in the order of its picks. A thread
// takes one vector. Grid: tokens, blocks of columns.
#pragma once

#include "kernels/moe/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <CombineRows config>
DT_DEVICE void run(const CombineRows::Params& params) {
  const i64 token = block_x();
  const int column = (block_y() * config.threads() + thread_index()) * vector_size;
  wait_for_previous_kernel();
  release_next_kernel();
  if (column >= config.hidden) return;

  Vector sum{};
  DT_UNROLL
  for (int i = 0; i < config.picks; ++i) {
    const Pick pick = params.sorted.picks[token * config.picks + i];
    const i64 row = params.sorted.row_of(pick);
    sum = sum + load(static_cast<const Residual*>(params.rows) + row * config.hidden + column) * pick.weight;
  }
  Residual* residual = static_cast<Residual*>(params.residual) + token * config.hidden + column;
  store(residual, load(residual) + sum);
}

}  // namespace deltatune::kernels
