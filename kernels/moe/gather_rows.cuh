// Copies each token's normed row into the group of each of its experts. A thread takes one vector.
// Grid: tokens, blocks of columns.
#pragma once

#include "kernels/moe/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <GatherRows config>
DT_DEVICE void run(const GatherRows::Params& params) {
  const i64 token = block_x();
  const int column = (block_y() * config.threads() + thread_index()) * vector_size;
  wait_for_previous_kernel();
  release_next_kernel();
  if (column >= config.hidden) return;

  const Packed values = load_packed(params.normed + token * config.hidden + column);
  // The compiler cannot move a load above a store that may alias it, so rows are looked up in batches.
  constexpr int batch = smaller(config.picks, 16);
  for (int first = 0; first < config.picks; first += batch) {
    int rows[batch];
    DT_UNROLL
    for (int i = 0; i < batch; ++i)
      rows[i] = params.sorted.row_of(
          params.sorted.picks[token * config.picks + smaller(first + i, config.picks - 1)]);
    DT_UNROLL
    for (const i64 row : rows) store(params.rows + row * config.hidden + column, values);
  }
}

}  // namespace deltatune::kernels
