// Fused causal attention on WMMA, for Volta. WMMA hides which lane holds which sum, so scores and sums live
// in shared memory, and between the two products each warp takes the softmax of a few rows. Grid: KV heads
// and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/rows.cuh"
#include "kernels/tiles/block_product.cuh"

namespace deltatune::kernels {

template <BlockAttention config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr AttentionHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int threads = config.threads();
  constexpr int query_block = config.query_block;
  constexpr int key_block = config.key_block;
  constexpr int rows_per_warp = query_block / (threads / warp_size);
  constexpr int keys_per_lane = key_block / warp_size;
  const auto q = matrix_at<Half>(shared.q);
  const auto keys_or_values = matrix_at<Half>(shared.keys_or_values);
  const auto scores = matrix_at<float>(shared.scores);
  const auto weights = matrix_at<Half>(shared.weights);
  const auto sums = matrix_at<float>(shared.sums);

  const Rows<heads> rows{mixer, block_x() % heads.kv};
  const int first_row = first_row_of_block<heads>(query_block);
  const int own_rows = warp_index() * rows_per_warp;
  const int channel = lane_index() * vector_size;
  const KeyBlocks blocks = rows.key_blocks(first_row + query_block - 1, key_block);
  const CachedHead cache(rows);
  wait_for_previous_kernel();
  release_next_kernel();
  if (first_row >= rows.count) return;

  load_matrix<query_block, attention_dim, threads>(q, rows.query(first_row), attention_dim);
  RowTotals totals[rows_per_warp];
  DT_UNROLL
  for (int i = 0; i < rows_per_warp; ++i) {
    totals[i] = no_keys;
    store(sums.at(own_rows + i, channel), Vector{});
  }

  for (int index = blocks.first; index < blocks.first + blocks.count; ++index) {
    const KeyBlock block = rows.key_block(index, key_block);
    load_matrix<key_block, attention_dim, threads>(keys_or_values, cache.keys(block), attention_dim);
    sync_block();
    multiply_block<query_block, key_block, attention_dim, Order::n_by_k, threads>(scores, q, keys_or_values,
                                                                                  false);
    sync_block();

    load_matrix<key_block, attention_dim, threads>(keys_or_values, cache.values(block), attention_dim);
    DT_UNROLL
    for (int i = 0; i < rows_per_warp; ++i) {
      const int row = own_rows + i;
      const int visible = smaller(rows.last_key(first_row + row), block.last_key) - block.first_key;
      const auto score = [&](int key) { return key <= visible ? *scores.at(row, key) : masked_score(); };
      float largest = masked_score();
      for (int j = 0; j < keys_per_lane; ++j) largest = maximum(largest, score(j * warp_size + lane_index()));
      store(sums.at(row, channel), load(sums.at(row, channel)) * raise(totals[i], max_lanes(largest)));
      for (int j = 0; j < keys_per_lane; ++j) {
        const float weight = weight_of(score(j * warp_size + lane_index()), totals[i].largest);
        store(weights.at(row, j * warp_size + lane_index()), weight);
        totals[i].sum += weight;
      }
    }
    sync_block();
    multiply_block<query_block, attention_dim, key_block, Order::k_by_n, threads>(sums, weights,
                                                                                  keys_or_values, true);
    sync_block();
  }

  DT_UNROLL
  for (int i = 0; i < rows_per_warp; ++i) {
    const int row = first_row + own_rows + i;
    totals[i].sum = sum_lanes(totals[i].sum);
    if (row < rows.count) rows.finish(row, load(sums.at(own_rows + i, channel)), totals[i]);
  }
}

}  // namespace deltatune::kernels
