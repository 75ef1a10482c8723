// Fused causal attention on wgmma. One thread feeds rings of keys and values by TMA. Each other warpgroup
// keeps 64 rows' sums in registers, and takes one block's softmax while the block before is still being
// multiplied. Grid: KV heads and blocks of rows, key splits, sequences.
#pragma once

#include "kernels/attention/online_softmax.cuh"
#include "kernels/tiles/ring.cuh"
#include "kernels/tiles/warpgroup_cores.cuh"

namespace deltatune::kernels {

template <FlashWgmma config>
struct FlashBlock {
  static constexpr FlashShape shape = config.shape;
  static constexpr auto shared = config.shared();
  static constexpr int key_block = shape.key_block;
  using Cores = WarpgroupCores;

  const Rows<shape.heads>& rows;
  int first_row = first_row_of_block<shape.heads>(shape.query_block);
  KeyBlocks blocks = rows.key_blocks(first_row + shape.query_block - 1, key_block);
  Ring<1> q_ring{shared.q_ring};
  Ring<shape.stages> k_ring{shared.k_ring};
  Ring<shape.stages> v_ring{shared.v_ring};

  static DT_DEVICE SharedTile q() { return tile_at(shape.tiles().q, shape.query_block); }
  static DT_DEVICE SharedTile k(u32 block) {
    return tile_at(shape.tiles().k + block % shape.stages * shape.block_bytes(), key_block);
  }
  static DT_DEVICE SharedTile v(u32 block) {
    return tile_at(shape.tiles().v + block % shape.stages * shape.block_bytes(), key_block);
  }

  /// The head's keys and values in one cache, for the copy engine.
  struct Source {
    const TensorMap* map;
    int key_row, value_row;
  };

  [[nodiscard]] DT_DEVICE Source source(const CacheSpan& cache) const {
    return {key_block == wide_key_block ? &cache.in_wide_blocks : &cache.in_narrow_blocks,
            static_cast<int>(rows.key_row(cache)), static_cast<int>(rows.value_row(cache))};
  }

  DT_DEVICE void feed(const TensorMap& queries) const {
    const Source shared_source = source(rows.step.shared_cache);
    const Source own_source = source(rows.step.cache);
    const auto request = [&](SharedTile to, int index, bool values, Barrier& landed) {
      const KeyBlock block = rows.key_block(blocks.first + index, key_block);
      const Source from = block.is_shared ? shared_source : own_source;
      tma_load_tile<attention_dim>(to, *from.map, (values ? from.value_row : from.key_row) + block.row, 0,
                                   landed);
    };
    tma_load_tile<attention_dim>(q(), queries, static_cast<int>(rows.index(first_row)), 0,
                                 q_ring.claim(0, shape.query_block * attention_dim * 2));
    // Keys run one block ahead of values, as their products do.
    for (int block = 0; block <= blocks.count; ++block) {
      if (block < blocks.count) request(k(block), block, false, k_ring.claim(block, shape.block_bytes()));
      if (const int last = block - 1; last >= 0)
        request(v(last), last, true, v_ring.claim(last, shape.block_bytes()));
    }
  }

  DT_DEVICE void attend(int warp) const {
    OnlineSoftmax<shape.heads> softmax(rows, first_row + warp * warp_rows);
    Sums<key_block> scores;
    Operand<key_block> weights;
    const auto start_scores = [&](int block) {
      k_ring.wait(block);
      Cores::multiply_shared<Order::n_by_k, attention_dim>(Into::fresh, scores, q().from(warp / 4 * 64, 0),
                                                           k(block));
    };
    const auto start_sums = [&](int block) {
      Cores::multiply<Order::k_by_n>(Into::add, softmax.sums, weights, v(block));
    };
    const auto weigh = [&](int block) {
      k_ring.release(block);
      softmax.weigh(scores, rows.key_block(blocks.first + block, key_block));
    };

    if (blocks.count > 0) {
      q_ring.wait(0);
      start_scores(0);
      Cores::wait<0>(scores);
      weigh(0);
      v_ring.wait(0);
      weights = rounded(scores);
      for (int block = 1; block < blocks.count; ++block) {
        start_scores(block);
        start_sums(block - 1);
        Cores::wait<1>(scores);
        weigh(block);
        v_ring.wait(block);  // Its loop also keeps the compiler from moving the next wait above the softmax.
        Cores::wait<0>(softmax.sums, scores);
        v_ring.release(block - 1);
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
  constexpr bool short_of_registers = config.threads() > 2 * warpgroup_size;
  const Rows<shape.heads> rows{params.mixer, block_x() % shape.heads.kv};
  const FlashBlock<config> block{rows};
  const int warp = warp_index();
  const bool feeds = thread_index() == shape.warps() * warp_size;
  if (feeds) {
    block.q_ring.init(shape.warps());
    block.k_ring.init(shape.warps());
    block.v_ring.init(shape.warps());
    prefetch_map(params.queries);
    acquire_map(*block.source(rows.step.cache).map);
    if (rows.shared_tokens > 0) acquire_map(*block.source(rows.step.shared_cache).map);
  }
  sync_block();
  wait_for_previous_kernel();
  release_next_kernel();
  if (block.first_row >= rows.count) return;

  if (warp >= shape.warps()) {
    if constexpr (short_of_registers) give_up_registers();
    if (feeds && block.blocks.count > 0) block.feed(params.queries);
  } else {
    if constexpr (short_of_registers) take_registers();
    block.attend(warp);
  }
}

}  // namespace deltatune::kernels
