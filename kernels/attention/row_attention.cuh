// Causal attention with one warp per query row and no tensor cores: eight keys at a time, with an online
// softmax. With key splits it is also the fastest kernel for decoding one token.
// Grid: KV heads and rows, key splits, sequences.
#pragma once

#include "kernels/attention/key_batch.cuh"

namespace deltatune::kernels {

template <RowAttention config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr AttentionHeads heads = config.heads;
  using Batch = KeyBatch<heads>;
  const Rows<heads> rows{mixer, block_x() % heads.kv};
  const int row = first_row_of_block<heads>(RowAttention::warps) + warp_index();
  const int channel = lane_index() * vector_size;
  const KeyBlocks blocks = rows.key_blocks(row, Batch::size);
  const PagedHead cache(rows);
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= rows.count) return;

  const Vector q = load(rows.query(row) + channel);
  PartialRow attended;
  for (int index = blocks.first; index < blocks.first + blocks.count; ++index)
    Batch(cache, rows.key_block(index, Batch::size), rows.last_key(row)).add_to(attended, q);
  rows.finish(row, attended.sums, attended.totals);
}

}  // namespace deltatune::kernels
