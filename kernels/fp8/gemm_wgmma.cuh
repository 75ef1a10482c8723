// A persistent FP8 GEMM on wgmma. Each of two consumer warpgroups takes 64 tokens, and multiplies them by the
// two halves of the tile's weight rows in turn: there are registers for the whole accumulator, but only for
// half a product. One warpgroup promotes while the other multiplies.
//
// Promotion is one multiply-add for each sum, as it takes the scales of a half's first two rows for all its
// rows. After a tile's last block, one more step of the pipeline brings every row's own scale to correct
// that.
//
// Two more threads drive TMA: one for weights, and one for activations. The blocks of a cluster, along the
// grid's y, take neighbouring tokens and the same weights. Each loads a share of those for all (multicast),
// so a stage is free only once every block has released it.
#pragma once

#include "kernels/arch/cluster.cuh"
#include "kernels/fp8/accumulator.cuh"
#include "kernels/tiles/pipeline.cuh"
#include "kernels/tiles/tile_scheduler.cuh"
#include "kernels/tiles/warpgroup_mma.cuh"

namespace deltatune::kernels {

template <Fp8GemmWgmma config>
struct Fp8WgmmaBlock {
  static constexpr auto shared = Fp8GemmWgmma::shared();
  static constexpr int stages = Fp8GemmWgmma::stages;
  static constexpr int tile_tokens = Fp8GemmWgmma::tile_tokens;
  static constexpr int band_bytes = Fp8GemmWgmma::band_bytes;
  static constexpr int cluster = config.cluster_blocks();
  using Cores = WarpgroupMma;
  using Boxes = BoxWriter<config.epilogue == Epilogue::add_to_residual>;

  const Fp8GemmWgmma::Params& params;
  const Fp8GemmParams& product = params.product;
  Pipeline<stages> pipeline{shared.pipeline};

  static DT_DEVICE u8* weight(u32 step, int half = 0) {
    return shared_at<u8>(shared.weight + (step % stages * 2 + half) * fp8_tile_bands * band_bytes);
  }
  static DT_DEVICE float* weight_scales(u32 step, int half) {
    return shared_at<float>(shared.weight_scales + (step % stages * 2 + half) * fp8_quad_scale_bytes);
  }
  static DT_DEVICE SharedTile codes(u32 step) {
    return tile_at(shared.codes + step % stages * tile_tokens * fp8_block_columns, tile_tokens);
  }
  static DT_DEVICE float* token_scales(u32 step) {
    return shared_at<float>(shared.token_scales) + step % stages * tile_tokens;
  }

  /// Of columns. Unsigned, so that dividing a block's number is a shift.
  [[nodiscard]] DT_DEVICE u32 blocks() const { return product.blocks(); }

  struct Task {
    int token, row;
    int halves;
  };

  template <class Visit>
  DT_DEVICE void for_each_task(Visit visit) const {
    const TileScheduler<cluster * tile_tokens, Fp8GemmWgmma::tile_rows> order(product.results.tokens,
                                                                              product.results.rows);
    for (int index = block_x(); index < params.tasks; index += blocks_in_x()) {
      const u32 beyond = larger(index - params.whole_tiles, 0);
      const Tile tile = order[smaller(index, params.whole_tiles) + beyond / 2];
      visit(Task{tile.row + block_y() * tile_tokens,
                 tile.output + static_cast<int>(beyond % 2) * fp8_tile_rows,
                 index < params.whole_tiles ? 2 : 1});
    }
  }

  /// One thread has a few dozen cycles for each copy, so the addresses only step.
  DT_DEVICE void load_weights() const {
    if (params.weight_is_scratch) wait_for_previous_kernel();
    const u32 band_stride = product.across * fp8_slab_bytes;
    u32 step = 0;
    for_each_task([&](const Task& task) {
      // Bands past the last are left unset, and their results dropped.
      const int bands =
          smaller(task.halves * fp8_tile_bands, larger(product.results.rows - task.row, 0) / slab_rows);
      const u8* const first = product.weight + i64{task.row / slab_rows + block_y()} * band_stride;
      const auto load_of_each_band = [&](u32 offset, int bytes) {
        Barrier& landed = pipeline.claim(step, bands * bytes);
        u8* const stage = weight(step++);
        const u8* from = first + offset;
        DT_LOOP
        for (int band = block_y(); band < bands; band += cluster, from += cluster * band_stride)
          tma_multicast_bytes<cluster>(stage + band * band_bytes, from, bytes, landed);
      };
      DT_LOOP
      for (u32 block = 0; block < blocks(); ++block)
        load_of_each_band(
            block / fp8_blocks_per_slab * fp8_slab_bytes + block % fp8_blocks_per_slab * band_bytes,
            band_bytes);
      load_of_each_band(fp8_scales_offset(0), fp8_slab_bytes - fp8_scales_offset(0));
    });
  }

  /// With both operands' scales.
  DT_DEVICE void load_activations() const {
    constexpr int scale_bytes = tile_tokens * sizeof(float);
    u32 step = 0;
    for_each_task([&](const Task& task) {
      DT_LOOP
      for (u32 block = 0; block < blocks(); ++block, ++step) {
        Barrier& landed = pipeline.claim(
            step, tile_tokens * fp8_block_columns + scale_bytes + task.halves * fp8_quad_scale_bytes);
        tma_load(codes(step).data, params.codes, task.token, block * fp8_block_halves, landed);
        tma_load_bytes(token_scales(step), product.in.scale(block, task.token), scale_bytes, landed);
        DT_LOOP
        for (int half = 0; half < task.halves; ++half) {
          const u8* slab =
              product.slab(task.row / slab_rows + half * fp8_tile_bands, block / fp8_blocks_per_slab);
          tma_load_bytes(weight_scales(step, half), slab + fp8_scales_offset(0), fp8_quad_scale_bytes,
                         landed);
        }
      }
      static_cast<void>(pipeline.claim(step++, 0));
    });
  }

  DT_DEVICE void release(u32 step) const {
    if (lane_index() >= cluster) return;
    cluster == 1 ? pipeline.release_by_thread(step) : arrive_in_block(lane_index(), pipeline.released(step));
  }

  DT_DEVICE void compute(int warp) const {
    u32 step = 0;
    Boxes boxes(shared.out, warp, params.out);
    for_each_task([&](const Task& task) {
      // With the number of halves a branch in the main loop, the accumulator would spill.
      config.quantizes != 0 || task.halves == 2 ? compute<2>(task, warp, step, boxes)
                                                : compute<1>(task, warp, step, boxes);
    });
    boxes.finish();
  }

  template <int count>
  DT_DEVICE void compute(const Task& task, int warp, u32& step, Boxes& boxes) const {
    Fp8Accumulator halves[count];
    multiply(halves, warp, step);
    pipeline.wait(step);
    DT_UNROLL
    for (int half = 0; half < count; ++half) halves[half].correct_rows(weight(step, half), band_bytes);
    finish_shared_reads();
    sync_warp();
    release(step++);

    const int token = task.token + warp * warp_rows;
    if constexpr (config.quantizes != 0 && count == 2) {
      write_quantized(halves, params.quantized, product.results.rows / 2, token,
                      task.row / Fp8GemmWgmma::tile_rows);
    } else {
      DT_UNROLL
      for (int half = 0; half < count; ++half) {
        const int row = task.row + half * fp8_tile_rows;
        if constexpr (config.epilogue == Epilogue::swiglu) {
          const auto results = halves[half].swiglu();
          boxes.write(token, row / 2, [&](SharedTile box) { store_fragment(box, results); });
        } else {
          halves[half].write(boxes, token, row);
        }
      }
    }
  }

  template <int count>
  DT_DEVICE void multiply(Fp8Accumulator (&halves)[count], int warp, u32& step) const {
    Accumulator<fp8_tile_rows> block_product = {};
    DT_LOOP
    for (u32 block = 0; block < blocks(); ++block, ++step) {
      pipeline.wait(step);
      const float* of_tokens = token_scales(step) + warp * warp_rows + quad_index();
      const Float2 tokens{of_tokens[0], of_tokens[8]};
      DT_UNROLL
      for (int half = 0; half < count; ++half) {
        Cores::multiply_e4m3(block_product, codes(step).from(warp / 4 * 64, 0), weight(step, half));
        const Float2 rows = load_two(weight_scales(step, half) + block % fp8_blocks_per_slab * 2);
        const Float4 scales{{rows.x * tokens.x, rows.x * tokens.y, rows.y * tokens.x, rows.y * tokens.y}};
        Cores::wait<0>(block_product);
        if (half == count - 1) release(step);
        halves[half].promote(block_product, scales);
        Cores::settle(halves[half].sums);
      }
    }
  }
};

template <Fp8GemmWgmma config>
DT_DEVICE void run(const Fp8GemmWgmma::Params& params) {
  constexpr int consumers = Fp8GemmWgmma::warps;
  const Fp8WgmmaBlock<config> block{params};
  if (thread_index() == 0) {
    block.pipeline.init(consumers * config.cluster_blocks(), 2);
    prefetch_map(params.codes);
    if constexpr (config.quantizes == 0) prefetch_map(params.out);
  }
  config.cluster_blocks() > 1 ? sync_cluster() : sync_block();
  release_next_kernel();

  if (const int warp = warp_index(); warp >= consumers) {
    give_up_registers();
    if (warp == consumers && elected()) block.load_weights();
    sync_warp();
    wait_for_previous_kernel();
    if (warp == consumers + 1 && elected()) block.load_activations();
    sync_warp();
  } else {
    take_registers();
    wait_for_previous_kernel();
    block.compute(warp);
  }
  // No block may end while another can still arrive at its barriers.
  if constexpr (config.cluster_blocks() > 1) sync_cluster();
}

}  // namespace deltatune::kernels
