// Fused causal attention on mma.sync. A warp keeps sixteen rows' sums in registers. Blocks of keys and of
// values take turns in one queue of copies, so that one is on its way while the other is multiplied. Grid: KV
// heads and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/online_softmax.cuh"
#include "kernels/tiles/warp_cores.cuh"

namespace deltatune::kernels {

template <FlashMma config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr FlashShape shape = config.shape;
  constexpr AttentionHeads heads = shape.heads;
  constexpr int key_block = shape.key_block;
  constexpr int threads = config.threads();
  constexpr int slots = 2 * shape.stages;
  constexpr int depth = 32;  // Channels of the queries in registers at a time.

  const Rows<heads> rows{mixer, block_x() % heads.kv};
  const int first_row = first_row_of_block<heads>(shape.query_block);
  const KeyBlocks blocks = rows.key_blocks(first_row + shape.query_block - 1, key_block);
  const CachedHead cache(rows);
  wait_for_previous_kernel();
  release_next_kernel();
  if (first_row >= rows.count) return;

  // Even turns are keys, odd ones values.
  const auto tile = [&](u32 turn) {
    return tile_at(
        (turn % 2 == 0 ? shape.tiles().k : shape.tiles().v) + turn / 2 % shape.stages * shape.block_bytes(),
        key_block);
  };
  const auto request = [&](u32 turn) {
    if (const int index = turn / 2; index < blocks.count) {
      const KeyBlock block = rows.key_block(blocks.first + index, key_block);
      copy_tile<key_block, attention_dim, threads>(
          tile(turn), turn % 2 == 0 ? cache.keys(block) : cache.values(block), attention_dim);
    }
    commit_copies();
  };
  const auto receive = [&](u32 turn) {
    wait_for_copies<slots - 2>();
    sync_block();
    request(turn + slots - 1);
    return tile(turn);
  };

  const SharedTile all_queries = tile_at(shape.tiles().q, shape.query_block);
  if (blocks.count > 0)
    copy_tile<shape.query_block, attention_dim, threads>(all_queries, rows.query(first_row), attention_dim);
  DT_UNROLL
  for (int turn = 0; turn < slots - 1; ++turn) request(turn);

  const int own_row = warp_index() * warp_rows;
  const SharedTile q = all_queries.from(own_row, 0);
  OnlineSoftmax<heads> softmax(rows, first_row + own_row);
  for (int block = 0; block < blocks.count; ++block) {
    const SharedTile k = receive(2 * block);
    Sums<key_block> scores{};
    DT_UNROLL
    for (int channel = 0; channel < attention_dim; channel += depth) {
      WarpCores::multiply<Order::n_by_k>(Into::add, scores, load_operand<depth>(q.from(0, channel)),
                                         k.from(0, channel));
    }
    const SharedTile v = receive(2 * block + 1);
    softmax.weigh(scores, rows.key_block(blocks.first + block, key_block));
    softmax.rescale();
    WarpCores::multiply<Order::k_by_n>(Into::add, softmax.sums, rounded(scores), v);
  }
  softmax.finish(q);
}

}  // namespace deltatune::kernels
