// Flash attention (causal) on WMMA, for Volta. The accumulator stays in registers. WMMA hides which lane
// holds which score, so scores pass through shared memory, where a few lanes compute each row's softmax. Key
// and value blocks alternate in one buffer, and each is prefetched while the previous one is multiplied.
// Grid: KV heads and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/paged_head.cuh"
#include "kernels/tiles/register_prefetch.cuh"
#include "kernels/tiles/warp_tile.cuh"

namespace deltatune::kernels {

/// This thread's part in the softmax of a row, which `lanes` lanes share in runs of four keys.
template <int key_block, int lanes>
struct RowSoftmax {
  static constexpr int runs = key_block / (4 * lanes);
  static constexpr int rows_per_warp = warp_size / lanes;

  int row = thread_index() / warp_size * rows_per_warp + lane_index() % rows_per_warp;
  int first_key = lane_index() / rows_per_warp * 4;
  SoftmaxState totals = no_keys;

  /// Writes the softmax weights of the keys up to `visible`. The row's first sixteen scores become the factor
  /// that rescales its accumulator.
  DT_DEVICE void weigh(Matrix<float> scores, Matrix<Half> weights, int visible) {
    Float4 own[runs];
    float largest = masked_score();
    DT_UNROLL
    for (int run = 0; run < runs; ++run) {
      own[run] = load_four(scores.at(row, key(run)));
      DT_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (key(run) + i > visible) own[run].values[i] = masked_score();
        largest = maximum(largest, own[run].values[i]);
      }
    }
    const float rescale = raise(totals, max_lanes<lanes, rows_per_warp>(largest));
    if (first_key < square_side)
      store(scores.at(row, first_key), Float4{{rescale, rescale, rescale, rescale}});
    DT_UNROLL
    for (int i = 0; i < 4 * runs; i += 2) {
      const float* pair = own[i / 4].values + i % 4;
      const Float2 weight{weight_of(pair[0], totals.largest), weight_of(pair[1], totals.largest)};
      store(weights.at(row, key(i / 4) + i % 4), weight);
      totals.sum += weight.x + weight.y;
    }
  }

  [[nodiscard]] DT_DEVICE int key(int run) const { return first_key + run * 4 * lanes; }
};

template <FlashWmma config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr AttentionHeads heads = config.heads;
  constexpr auto shared = config.shared();
  constexpr int threads = config.threads();
  constexpr int warps = threads / warp_size;
  constexpr int query_block = config.query_block;
  constexpr int key_block = config.key_block;
  constexpr int lanes = smaller(threads / query_block, key_block / 4);
  const auto q = matrix_at<Half>(shared.q);
  const auto keys_or_values = matrix_at<Half>(shared.keys_or_values);
  const auto scores = matrix_at<float>(shared.scores);
  const auto weights = matrix_at<Half>(shared.weights);

  const Rows<heads> rows{mixer, block_x() % heads.kv};
  const int first_row = first_row_of_block<heads>(query_block);
  const KeyBlocks blocks = rows.key_blocks(first_row + query_block - 1, key_block);
  const int end = blocks.first + blocks.count;
  const PagedHead cache(rows);
  wait_for_previous_kernel();
  release_next_kernel();
  if (first_row >= rows.count) return;

  CachePrefetch<heads, key_block, attention_dim, threads> next;
  const auto fetch_keys = [&](int index) {
    if (index < end) next.fetch_rows(cache.keys(rows.key_block(index, key_block)));
  };
  fetch_keys(blocks.first);
  RegisterPrefetch<query_block, attention_dim, threads> queries;
  queries.fetch(rows.query(first_row), attention_dim);
  queries.deliver(q);

  RowSoftmax<key_block, lanes> softmax;
  const bool has_row = softmax.row < query_block;
  const int last_key = rows.last_key(first_row + softmax.row);
  WarpTile<query_block, attention_dim, warps> sums;
  for (int index = blocks.first; index < end; ++index) {
    const KeyBlock block = rows.key_block(index, key_block);
    next.deliver(keys_or_values);
    next.fetch_rows(cache.values(block));
    sync_block();
    WarpTile<query_block, key_block, warps> products;
    products.template add<attention_dim, OperandLayout::n_by_k>(q, keys_or_values);
    products.write(scores);
    sync_block();

    next.deliver(keys_or_values);
    fetch_keys(index + 1);
    if (has_row) softmax.weigh(scores, weights, smaller(last_key, block.last_key) - block.first_key);
    sync_block();
    sums.scale_rows(scores);
    sums.template add<key_block, OperandLayout::k_by_n>(weights, keys_or_values);
    sync_block();
  }

  const auto staged = matrix_at<float>(shared.sums);
  if (blocks.count == 0) sync_block();
  sums.write(staged);
  sync_block();
  if (!has_row) return;
  const float sum = sum_lanes<lanes, softmax.rows_per_warp>(softmax.totals.sum);
  DT_UNROLL
  for (int lane = 0; lane < softmax.rows_per_warp; ++lane) {
    const int row = softmax.row - lane_index() % softmax.rows_per_warp + lane;
    const SoftmaxState totals{shuffle(softmax.totals.largest, lane), shuffle(sum, lane)};
    if (first_row + row < rows.count)
      rows.finish(first_row + row, load(staged.at(row, lane_index() * vector_size)), totals);
  }
}

}  // namespace deltatune::kernels
