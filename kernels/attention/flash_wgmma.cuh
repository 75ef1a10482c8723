// Flash attention (causal) on wgmma. A producer fills the key and value pipelines. Each
// consumer warpgroup keeps the accumulator of 64 rows in registers, and computes one key block's softmax
// while the previous block's P V is still running.
// Grid: KV heads and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/block_loader.cuh"
#include "kernels/attention/online_softmax.cuh"
#include "kernels/tiles/warpgroup_mma.cuh"

namespace deltatune::kernels {

template <FlashWgmma config>
struct FlashBlock {
  static constexpr FlashShape shape = config.shape;
  static constexpr auto shared = config.shared();
  static constexpr int key_block = shape.key_block;
  using Cores = WarpgroupMma;
  using Loader = BlockLoader<config, shape.heads.kv_bits>;

  const Rows<shape.heads>& rows;
  int first_row = first_row_of_block<shape.heads>(shape.query_block);
  KeyBlocks blocks = rows.key_blocks(first_row + shape.query_block - 1, key_block);
  Pipeline<1> q_pipeline{shared.q_pipeline};
  Pipeline<shape.stages> k_pipeline{shared.k_pipeline};
  Pipeline<shape.stages> v_pipeline{shared.v_pipeline};

  static DT_DEVICE SharedTile q() { return tile_at(shape.tiles().q, shape.query_block); }
  static DT_DEVICE SharedTile k(u32 block) {
    return tile_at(shape.tiles().k + block % shape.stages * shape.block_bytes(), key_block);
  }
  static DT_DEVICE SharedTile v(u32 block) {
    return tile_at(shape.tiles().v + block % shape.stages * shape.block_bytes(), key_block);
  }

  DT_DEVICE void produce(const TensorMap& queries, Loader& loader, KeyBlockCursor cursor) const {
    if (Loader::threads == 1 || thread_index() % warpgroup_size == 0) {
      tma_load_tile<attention_dim>(q(), queries, static_cast<int>(rows.index(first_row)), 0,
                                   q_pipeline.claim(0, shape.query_block * attention_dim * 2));
    }
    // Keys load one block ahead of values, in the order of their MMAs.
    loader.load(k(0), cursor.keys, k_pipeline, 0);
    for (int block = 0; block < blocks.count; ++block) {
      const Half* values = cursor.values();
      if (const int next = block + 1; next < blocks.count) {
        cursor.advance<key_block>(rows, blocks.first + next);
        loader.load(k(next), cursor.keys, k_pipeline, next);
      }
      loader.load(v(block), values, v_pipeline, block);
    }
  }

  DT_DEVICE void attend(int warp) const {
    OnlineSoftmax<shape.heads> softmax(rows, first_row + warp * warp_rows);
    Accumulator<key_block> scores;
    Fragment<key_block> weights;
    const auto start_scores = [&](int block) {
      k_pipeline.wait(block);
      Cores::multiply_shared<OperandLayout::n_by_k, attention_dim>(Into::fresh, scores,
                                                                   q().from(warp / 4 * 64, 0), k(block));
    };
    const auto start_sums = [&](int block) {
      Cores::multiply<OperandLayout::k_by_n>(Into::add, softmax.sums, weights, v(block));
    };
    const auto weigh = [&](int block) {
      k_pipeline.release(block);
      softmax.weigh(scores, rows.key_block(blocks.first + block, key_block));
    };

    if (blocks.count > 0) {
      q_pipeline.wait(0);
      start_scores(0);
      Cores::wait<0>(scores);
      weigh(0);
      v_pipeline.wait(0);
      weights = rounded(scores);
      for (int block = 1; block < blocks.count; ++block) {
        start_scores(block);
        start_sums(block - 1);
        Cores::wait<1>(scores);
        weigh(block);
        v_pipeline.wait(
            block);  // Its loop also keeps the compiler from moving the next wait above the softmax.
        Cores::wait<0>(softmax.sums, scores);
        v_pipeline.release(block - 1);
        softmax.rescale();
        weights = rounded(scores);
      }
      start_sums(blocks.count - 1);
      Cores::wait<0>(softmax.sums);
    }
    softmax.finish(q().from(warp * warp_rows, 0));
  }
};

template <FlashWgmma config>
DT_DEVICE void run(const FlashWgmma::Params& params) {
  constexpr FlashShape shape = config.shape;
  using Loader = typename FlashBlock<config>::Loader;
  const Rows<shape.heads> rows{params.mixer, block_x() % shape.heads.kv};
  const FlashBlock<config> block{rows};
  const int warp = warp_index();
  const u32 producer_index = thread_index() - shape.warps() * warp_size;
  const bool is_producer = producer_index < Loader::threads;
  Loader loader(rows.info);
  KeyBlockCursor cursor;
  if (producer_index == 0) {
    block.q_pipeline.init(shape.warps());
    block.k_pipeline.init(shape.warps(), Loader::arrivals);
    block.v_pipeline.init(shape.warps(), Loader::arrivals);
    prefetch_map(params.queries);
  }
  if (is_producer && block.blocks.count > 0) {
    cursor.seek(rows, rows.key_block(block.blocks.first, shape.key_block));
    loader.prepare(cursor.keys);
  }
  sync_block();
  wait_for_previous_kernel();
  release_next_kernel();
  if (block.first_row >= rows.count) return;

  if (warp >= shape.warps()) {
    if constexpr (config.is_short_of_registers()) give_up_registers<Loader::registers>();
    if (is_producer && block.blocks.count > 0) block.produce(params.queries, loader, cursor);
  } else {
    if constexpr (config.is_short_of_registers()) take_registers<Loader::registers>();
    block.attend(warp);
  }
}

}  // namespace deltatune::kernels
