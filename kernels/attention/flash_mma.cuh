// Flash attention (causal) on mma.sync. A warp keeps the accumulator of sixteen rows in registers and, where
// shared memory is short, part of their queries too. Key and value blocks alternate in one cp.async pipeline,
// so that one loads while the other is multiplied. Without cp.async, or from a quantised cache, they come
// through the registers.
// Grid: KV heads and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/paged_head.cuh"
#include "kernels/tiles/warp_mma.cuh"

namespace deltatune::kernels {

enum class KvOperand { keys, values };

/// Brings the keys of a block into shared memory, then its values, then the keys of the next, and so on.
template <FlashMma config>
class KeysAndValues {
  static constexpr FlashShape shape = config.shape;
  static constexpr int slots = 2 * shape.stages;
  static constexpr bool in_background = DT_SM >= 80 && !shape.heads.is_quantised();
  static_assert(in_background || slots == 2, "the registers prefetch one tile");

 public:
  DT_DEVICE KeysAndValues(const Rows<shape.heads>& rows, KeyBlocks blocks)
      : rows_(rows), end_(blocks.first + blocks.count) {
    if (blocks.count > 0) cursor_.seek(rows, rows.key_block(blocks.first, shape.key_block));
  }

  DT_DEVICE void start(int first_block) {
    DT_UNROLL
    for (int ahead = 0; ahead < slots - 1; ++ahead)
      request(first_block + ahead / 2, ahead % 2 == 0 ? KvOperand::keys : KvOperand::values);
  }

  /// Waits for this tile and requests a later one. The block barrier frees the previous tile's stage.
  DT_DEVICE SharedTile receive(int index, KvOperand operand) {
    wait_for_copies<slots - 2>();
    if constexpr (!in_background) prefetch_.deliver(tile(index, operand));
    sync_block();
    if (operand == KvOperand::keys) {
      request(index + shape.stages - 1, KvOperand::values);
    } else {
      request(index + shape.stages, KvOperand::keys);
    }
    return tile(index, operand);
  }

 private:
  static DT_DEVICE SharedTile tile(u32 index, KvOperand operand) {
    return tile_at((operand == KvOperand::keys ? shape.tiles().k : shape.tiles().v) +
                       index % shape.stages * shape.block_bytes(),
                   shape.key_block);
  }

  DT_DEVICE void request(int index, KvOperand operand) {
    if (index < end_) {
      const Half* from = operand == KvOperand::values ? cursor_.values() : cursor_.keys;
      if constexpr (in_background) {
        copy_tile<shape.key_block, attention_dim, config.threads()>(tile(index, operand), from,
                                                                    attention_dim);
      } else {
        prefetch_.fetch_rows(from);
      }
    }
    commit_copies();
    if (operand == KvOperand::values && index + 1 < end_) cursor_.advance<shape.key_block>(rows_, index + 1);
  }

  const Rows<shape.heads>& rows_;
  int end_;
  KeyBlockCursor cursor_;
  CachePrefetch<shape.heads, shape.key_block, attention_dim, config.threads()> prefetch_;
};

template <FlashMma config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr FlashShape shape = config.shape;
  constexpr AttentionHeads heads = shape.heads;
  constexpr int key_block = shape.key_block;
  constexpr int held = shape.held_channels;
  constexpr int depth = 32;  // Query channels loaded from shared memory at a time.

  Rows<heads> rows{mixer, block_x() % heads.kv};
  const int first_row = first_row_of_block<heads>(shape.query_block);
  const KeyBlocks blocks = rows.key_blocks(first_row + shape.query_block - 1, key_block);
  KeysAndValues<config> queue(rows, blocks);
  wait_for_previous_kernel();
  release_next_kernel();
  if (first_row >= rows.count) return;

  const SharedTile all_queries = tile_at(shape.tiles().q, shape.query_block);
  if (blocks.count > 0) {
    copy_tile<shape.query_block, attention_dim - held, config.threads()>(
        all_queries, rows.query(first_row) + held, attention_dim);
  }
  queue.start(blocks.first);

  const int own_row = warp_index() * warp_rows;
  const SharedTile q = all_queries.from(own_row, 0);
  Fragment<larger(held, 16)> held_q;
  if constexpr (held > 0) held_q = load_fragment<held>(rows.query(first_row + own_row), attention_dim);
  OnlineSoftmax<heads> softmax(rows, first_row + own_row);
  for (int index = blocks.first; index < blocks.first + blocks.count; ++index) {
    const SharedTile k = queue.receive(index, KvOperand::keys);
    Accumulator<key_block> scores{};
    if constexpr (held > 0) WarpMma::multiply<OperandLayout::n_by_k>(Into::add, scores, held_q, k);
    DT_UNROLL
    for (int channel = held; channel < attention_dim; channel += depth) {
      WarpMma::multiply<OperandLayout::n_by_k>(
          Into::add, scores, load_fragment<depth>(q.from(0, channel - held)), k.from(0, channel));
    }
    // Turing's prefetch leaves no register to hold the position through the loop, so the mask reads it anew.
    if constexpr (DT_SM < 80) rows.position = rows.info.position;
    const SharedTile v = queue.receive(index, KvOperand::values);
    softmax.observe(scores, rows.key_block(index, key_block));
    softmax.rescale();
    softmax.exponentiate(scores);  // After the branch in `rescale`, this overlaps with the MMA.
    WarpMma::multiply<OperandLayout::k_by_n>(Into::add, softmax.sums, rounded(scores), v);
  }
  // The staged output rows overrun the query tile into the key and value tiles.
  static_assert(config.shared_bytes() >= shape.query_block * attention_dim * 2);
  if constexpr (held > 0) sync_block();
  softmax.finish(q, Rows<heads>{mixer, rows.kv_head}, first_row + own_row);
}

}  // namespace deltatune::kernels
