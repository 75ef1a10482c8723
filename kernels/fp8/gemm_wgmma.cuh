// A persistent FP8 GEMM on wgmma. Each of eight consumer warps takes a band of weights as its A operand, from
// registers, and multiplies it by the two halves of the tile's tokens in turn: there are registers for the
// whole accumulator, but only for half a product. One warpgroup promotes while the other multiplies.
//
// Three more threads drive TMA. One loads activations, one slabs, and one stores results. After a tile's last
// block of columns, each half takes one more step of the activations' pipeline. It brings only the last
// factors, and lends its stage to the results, so the consumers never wait for a store.
//
// The blocks of a cluster, along the grid's y, take neighbouring weights and the same tokens. Each loads a
// share of those for all (multicast), so a stage is free only once every block has released it.
#pragma once

#include "kernels/arch/cluster.cuh"
#include "kernels/fp8/blocks.cuh"
#include "kernels/tiles/pipeline.cuh"
#include "kernels/tiles/tile_scheduler.cuh"
#include "kernels/tiles/warpgroup_mma.cuh"

namespace deltatune::kernels {

template <Fp8GemmWgmma config>
struct Fp8WgmmaBlock {
  static constexpr auto shared = config.shared();
  static constexpr int warps = Fp8GemmWgmma::warps;
  static constexpr int cluster = config.cluster_blocks();
  static constexpr int stages = config.stages();
  static constexpr int half_tokens = config.half_tokens();
  static constexpr bool gated = config.epilogue == Epilogue::swiglu;
  using Cores = WarpgroupMma;
  using Sums = Accumulator<half_tokens>;

  const Fp8GemmWgmma::Params& params;
  const Fp8GemmParams& product = params.product;
  Pipeline<stages> pipeline{shared.pipeline};
  Pipeline<config.weight_stages()> weight_pipeline{shared.weight_pipeline};

  static DT_DEVICE SharedTile codes(u32 step, int half = 0) {
    return tile_at(shared.codes + (step % stages * 2 + half) * half_tokens * fp8_block_columns, half_tokens);
  }
  static DT_DEVICE float* factors(u32 step, int half = 0) {
    return shared_at<float>(shared.factors) + (step % stages * 2 + half) * half_tokens;
  }
  static DT_DEVICE u8* slab(u32 step, int warp) {
    return shared_at<u8>(shared.weight + (step % config.weight_stages() * warps + warp) * fp8_slab_bytes);
  }

  static DT_DEVICE Fp8Weights weights_of(u32 block, int warp) {
    return Fp8Weights::at(slab(block / fp8_blocks_per_slab, warp), block % fp8_blocks_per_slab);
  }

  /// The consumers arrive here when they have written the block's `number`th half of results.
  static DT_DEVICE Barrier& written(u32 number) {
    return shared_at<Barrier>(shared.written)[number % stages];
  }

  DT_DEVICE void release(u32 step, int block) const {
    cluster == 1 ? pipeline.release_by_thread(step) : arrive_in_block(block, pipeline.released(step));
  }

  struct Task {
    int token, row;
    int halves;
  };

  template <class Visit>
  DT_DEVICE void for_each_task(Visit visit) const {
    const TileScheduler<config.tile_tokens, cluster * Fp8GemmWgmma::tile_rows> order(product.results.tokens,
                                                                                     product.results.rows);
    for (int index = block_x(); index < params.tasks; index += blocks_in_x()) {
      const u32 beyond = larger(index - params.whole_tiles, 0);
      const Tile tile = order[smaller(index, params.whole_tiles) + beyond / 2];
      visit(Task{tile.row + static_cast<int>(beyond % 2) * half_tokens,
                 tile.output + block_y() * Fp8GemmWgmma::tile_rows, index < params.whole_tiles ? 2 : 1});
    }
  }

  DT_DEVICE void load_activations() const {
    constexpr int factor_bytes = half_tokens * sizeof(float);
    u32 step = 0;
    for_each_task([&](const Task& task) {
      DT_LOOP
      for (int block = 0; block < product.blocks(); ++block, ++step) {
        Barrier& landed =
            pipeline.claim(step, task.halves * (half_tokens * fp8_block_columns + factor_bytes));
        DT_LOOP
        for (int half = 0; half < task.halves; ++half) {
          const int share = block_y() * config.box_tokens();
          tma_multicast<cluster>(codes(step, half).from(share, 0).data, params.codes,
                                 task.token + half * half_tokens + share, block * fp8_block_halves, landed);
        }
        tma_load_bytes(factors(step), product.factors(block, task.token), task.halves * factor_bytes, landed);
      }
      for (int half = 0; half < task.halves; ++half, ++step) {
        tma_load_bytes(factors(step), product.factors(product.blocks(), task.token + half * half_tokens),
                       factor_bytes, pipeline.claim(step, factor_bytes));
      }
    });
  }

  DT_DEVICE void load_weights() const {
    u32 step = 0;
    for_each_task([&](const Task& task) {
      for (int index = 0; index < product.across; ++index, ++step) {
        Barrier& landed = weight_pipeline.claim(step, warps * fp8_slab_bytes);
        DT_LOOP
        for (int warp = 0; warp < warps; ++warp) {
          tma_load_bytes(slab(step, warp), product.slab(task.row / slab_rows + warp, index), fp8_slab_bytes,
                         landed);
        }
      }
    });
  }

  DT_DEVICE void store_results() const {
    constexpr int rows_per_output = gated ? 2 : 1;
    u32 step = 0, number = 0;
    for_each_task([&](const Task& task) {
      step += product.blocks();
      for (int half = 0; half < task.halves; ++half, ++step, ++number) {
        written(number).wait(number / stages);
        DT_UNROLL
        for (int column = 0; column < Fp8GemmWgmma::tile_rows / rows_per_output; column += panel_columns) {
          tma_store<config.epilogue == Epilogue::add_to_residual>(params.out, task.token + half * half_tokens,
                                                                  task.row / rows_per_output + column,
                                                                  codes(step).at(0, column));
        }
        wait_for_stores<0>();
        DT_LOOP
        for (int i = 0; i < warps * cluster; ++i) release(step, i % cluster);
      }
    });
  }

  /// How far a consumer has come.
  struct Progress {
    u32 step, blocks, halves_written;
  };

  DT_DEVICE void compute(int warp) const {
    Progress at{};
    for_each_task([&](const Task& task) { task.halves == 2 ? compute<2>(warp, at) : compute<1>(warp, at); });
  }

  /// With the number of halves a branch in this loop, the accumulator would spill. A block's operands are
  /// awaited while the block before is multiplied, and its weights loaded while that one is promoted.
  template <int halves>
  DT_DEVICE void compute(int warp, Progress& at) const {
    Sums sums[halves] = {};
    Sums block_product = {};
    weight_pipeline.wait(at.blocks / fp8_blocks_per_slab);
    Fp8Weights weights = weights_of(at.blocks, warp);
    pipeline.wait(at.step);
    DT_LOOP
    for (int left = product.blocks(); left > 0; --left, ++at.step, ++at.blocks) {
      const bool ends_slab = at.blocks % fp8_blocks_per_slab == fp8_blocks_per_slab - 1;
      DT_UNROLL
      for (int half = 0; half < halves; ++half) {
        Cores::multiply_e4m3(block_product, weights.codes, codes(at.step, half));
        change_units<half_tokens>(sums[half].values, factors(at.step, half));
        Cores::settle(sums[half]);
        if (half == halves - 1) {
          pipeline.wait(at.step + 1);
          if (ends_slab && left > 1) weight_pipeline.wait(at.blocks / fp8_blocks_per_slab + 1);
        }
        Cores::wait<0>(block_product);

        // What was loaded from a stage has been used by now, so neither release needs a fence.
        const Float2 scales = weights.scales;
        if (half == 0 && ends_slab) weight_pipeline.release(at.blocks / fp8_blocks_per_slab);
        if (half == halves - 1) {
          if (lane_index() < cluster) release(at.step, lane_index());
          weights = weights_of(at.blocks + 1, warp);  // After the last block, they are not used.
        }
        promote(sums[half].values, block_product, scales);
        Cores::settle(sums[half]);
      }
    }
    DT_UNROLL
    for (Sums& half : sums) write(half, warp, at.step++, at.halves_written++);
  }

  /// Transposes a warp's results into the step's stage, where a row is a token.
  DT_DEVICE void write(Sums& sums, int warp, u32 step, u32 number) const {
    const SharedTile out = codes(step);
    pipeline.wait(step);
    change_units<half_tokens>(sums.values, factors(step));
    if constexpr (gated) {
      DT_UNROLL
      for (int token = 0; token < half_tokens; token += warp_size) {
        const auto results = fragment_of<16>(
            [&](int i) { return silu(sums.pair(token / 4 + 2 * i)) * sums.pair(token / 4 + 2 * i + 1); });
        store_matrices<true>(out.from(token, 0).at(lane_index(), warp * slab_rows / 2), results.pairs);
      }
    } else {
      const int column = warp * slab_rows + 2 * quad_index();
      DT_UNROLL
      for (int i = 0; i < half_tokens / 4; ++i) {
        Half* vector = out.from(i / 2 * 8, 0).at(2 * member_index() + i % 2, column & -vector_size);
        const float* own = sums.values + i / 2 * 4 + i % 2;
        store(vector + column % vector_size, Float2{own[0], own[2]});
      }
    }
    publish_shared_writes();
    sync_warp();
    if (lane_index() == 0) written(number).arrive();
  }
};

template <Fp8GemmWgmma config>
DT_DEVICE void run(const Fp8GemmWgmma::Params& params) {
  constexpr int consumers = Fp8GemmWgmma::warps;
  const Fp8WgmmaBlock<config> block{params};
  if (thread_index() == 0) {
    for (int stage = 0; stage < config.stages(); ++stage) block.written(stage).init(consumers);
    block.pipeline.init(consumers * config.cluster_blocks());
    block.weight_pipeline.init(consumers);
    prefetch_map(params.codes);
    prefetch_map(params.out);
  }
  config.cluster_blocks() > 1 ? sync_cluster() : sync_block();
  release_next_kernel();
  wait_for_previous_kernel();

  if (const int warp = warp_index(); warp >= consumers) {
    give_up_registers<24>();
    if (warp == consumers) {
      if (elected()) block.load_activations();
    } else if (warp == consumers + 1) {
      if (elected()) block.load_weights();
    } else if (warp == consumers + 2) {
      if (elected()) block.store_results();
    }
    sync_warp();
  } else {
    take_registers<24>();
    block.compute(warp);
  }
  // No block may end while another can still arrive at its barriers.
  if constexpr (config.cluster_blocks() > 1) sync_cluster();
}

}  // namespace deltatune::kernels
