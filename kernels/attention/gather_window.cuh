// Copies a window of keys and values from their pages into dense matrices of Halves, for cuBLAS. A warp takes
// a token. Grid: tokens, KV heads.
#pragma once

#include "kernels/attention/paged_head.cuh"

namespace deltatune::kernels {

template <GatherWindow config>
DT_DEVICE void run(const GatherWindow::Params& params) {
  using Row = CacheRow<config.heads.kv_bits>;
  const Rows<config.heads> rows{params.mixer, block_y()};
  const int row = block_x() * GatherWindow::warps + warp_index();
  const int channel = lane_index() * vector_size;
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= params.keys) return;

  // Rows that pad the window are masked, and repeat the last one so as to be finite.
  const KeyBlock token = rows.key_block(smaller(params.first_key + row, rows.last_key(rows.count)), 1);
  const PagedHead cache(rows);
  Half* key = params.dense + (rows.kv_head * params.keys + row) * attention_dim + channel;
  store(key, Row::read(cache.keys(token), channel));
  store(key + config.heads.kv * params.keys * attention_dim, Row::read(cache.values(token), channel));
}

}  // namespace deltatune::kernels
