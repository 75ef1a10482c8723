// Causal attention with a warp a row and no tensor cores: eight keys at a time, with an online softmax.
// With the keys split it is also the quickest way to a single token. Grid: KV heads and rows, key splits.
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
  const Half* keys = rows.keys() + channel;
  const Half* values = rows.values() + channel;
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= rows.count) return;

  const Vector q = load(rows.query(row) + channel);
  RowTotals totals = no_keys;
  Vector sums{};
  for (int first = blocks.first * batch; first < (blocks.first + blocks.count) * batch; first += batch) {
    Packed k[batch];
    Packed v[batch];
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      k[i] = load_packed(keys + i64{first + i} * attention_dim);
      v[i] = load_packed(values + i64{first + i} * attention_dim);
    }

    float scores[batch];
    float largest = masked_score();
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      const float score = sum_lanes(dot(q, widen(k[i])));
      scores[i] = first + i <= rows.last_key(row) ? score : masked_score();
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
