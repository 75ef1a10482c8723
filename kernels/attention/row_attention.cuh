// Causal attention with a warp a row and no tensor cores: eight keys at a time, with an online softmax.
// With the keys split it is also the quickest way to a single token. Grid: KV heads and rows, key splits,
// sequences.
#pragma once

#include "kernels/attention/rows.cuh"

namespace deltatune::kernels {

template <RowAttention config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr AttentionHeads heads = config.heads;
  constexpr int batch = 8;
  const Rows<heads> rows{mixer, block_x() % heads.kv};
  const int row = first_row_of_block<heads>(RowAttention::warps) + warp_index();
  const int channel = lane_index() * vector_size;
  const KeyBlocks blocks = rows.key_blocks(row, batch);
  const CachedHead cache(rows);
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= rows.count) return;

  const Vector q = load(rows.query(row) + channel);
  RowTotals totals = no_keys;
  Vector sums{};
  for (int index = blocks.first; index < blocks.first + blocks.count; ++index) {
    const KeyBlock block = rows.key_block(index, batch);
    const int visible = smaller(rows.last_key(row), block.last_key) - block.first_key;
    Packed k[batch];
    Packed v[batch];
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      k[i] = load_packed(cache.keys(block) + i * attention_dim + channel);
      v[i] = load_packed(cache.values(block) + i * attention_dim + channel);
    }

    float scores[batch];
    float largest = masked_score();
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const float score = sum_lanes(dot(q, widen(k[i])));
      scores[i] = i <= visible ? score : masked_score();
      largest = maximum(largest, scores[i]);
    }
    sums = sums * raise(totals, largest);
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const float weight = weight_of(scores[i], totals.largest);
      totals.sum += weight;
      sums = sums + widen(v[i]) * weight;
    }
  }
  rows.finish(row, sums, totals);
}

}  // namespace deltatune::kernels
