// A persistent quantised GEMM on wgmma. The weights are the A operand, which may come from registers, so they
// are dequantized there while the previous wgmma runs. One producer thread fills a pipeline with activations
// and another fills one with slabs. Each of eight consumer warps multiplies a band.
#pragma once

#include "kernels/quant/epilogue.cuh"
#include "kernels/quant/fragments.cuh"
#include "kernels/tiles/pipeline.cuh"
#include "kernels/tiles/tile_scheduler.cuh"
#include "kernels/tiles/warpgroup_mma.cuh"

namespace deltatune::kernels {

template <QuantGemmWgmma config, class Scheduler>
struct QuantWgmmaBlock {
  static constexpr auto shared = config.shared();
  static constexpr int in_bytes = config.tile_tokens * quarter_columns * 2;
  static constexpr int slab_bytes = config.storage.format().bytes();
  using Cores = WarpgroupMma;

  const QuantGemmWgmma::Params& params;
  Scheduler order;
  Pipeline<config.stages> in_pipeline{shared.in_pipeline};
  Pipeline<QuantGemmWgmma::weight_stages> weight_pipeline{shared.weight_pipeline};

  static DT_DEVICE SharedTile in(u32 step) {
    return tile_at(shared.in + step % config.stages * in_bytes, config.tile_tokens);
  }
  static DT_DEVICE u8* weight(u32 step, int warp) {
    return shared_at<u8>(shared.weight +
                         (step % QuantGemmWgmma::weight_stages * QuantGemmWgmma::warps + warp) * slab_bytes);
  }

  struct Task {
    Tile tile;
    int first_band, split;
    SlabRange slabs;
  };

  template <class Visit>
  DT_DEVICE void for_each_task(Visit visit) const {
    for (int index = block_x(); index < order.count() * params.splits; index += blocks_in_x()) {
      const Tile tile = order[index % order.count()];
      const int split = index / order.count();
      visit(Task{tile, tile.output / slab_rows, split, SlabRange::of(split, params.splits, params.across)});
    }
  }

  DT_DEVICE void produce_activations() const {
    u32 step = 0;
    for_each_task([&](const Task& task) {
      for (int quarter = task.slabs.first * quarters; quarter < task.slabs.end * quarters; ++quarter, ++step)
        tma_load(in(step).data, params.in, task.tile.row, quarter * quarter_columns,
                 in_pipeline.claim(step, in_bytes));
    });
  }

  /// Bands past the last repeat it.
  DT_DEVICE void produce_weights() const {
    u32 step = 0;
    for_each_task([&](const Task& task) {
      for (int slab = task.slabs.first; slab < task.slabs.end; ++slab, ++step) {
        Barrier& landed = weight_pipeline.claim(step, QuantGemmWgmma::warps * slab_bytes);
        for (int warp = 0; warp < QuantGemmWgmma::warps; ++warp) {
          const i64 band = smaller(task.first_band + warp, params.results.rows / slab_rows - 1);
          tma_load_bytes(weight(step, warp),
                         params.weight + task.tile.weights + (band * params.across + slab) * slab_bytes,
                         slab_bytes, landed);
        }
      }
    });
  }

  DT_DEVICE void compute(int warp) const {
    u32 step = 0;
    Accumulator<config.tile_tokens> sums;
    for_each_task([&](const Task& task) {
      for (int slab = task.slabs.first; slab < task.slabs.end; ++slab, ++step) {
        weight_pipeline.wait(step);
        const SlabDequantizer decoder(Slab<config.storage, Share::fragments>::at(weight(step, warp)));
        finish_shared_reads();
        sync_warp();
        weight_pipeline.release(step);
        DT_UNROLL
        for (int quarter = 0; quarter < quarters; ++quarter) {
          const bool is_first = quarter == 0 && slab == task.slabs.first;
          const u32 in_step = step * quarters + quarter;
          auto weights = decoder.template operand<quarter_columns>(quarter * quarter_columns);
          in_pipeline.wait(in_step);
          Cores::multiply<OperandLayout::n_by_k>(is_first ? Into::fresh : Into::add, sums, weights,
                                                 in(in_step));
          Cores::wait<1>();
          if (!is_first) in_pipeline.release(in_step - 1);
        }
      }
      Cores::wait<0>(sums);
      in_pipeline.release(step * quarters - 1);
      Results of_group = params.results;
      of_group.tokens = task.tile.end_row;
      write_fragments<config.epilogue, config.tile_tokens>(Scheduler::is_grouped ? of_group : params.results,
                                                           task.split, task.first_band + warp, task.tile.row,
                                                           sums.values);
    });
  }
};

template <QuantGemmWgmma config, class Scheduler>
DT_DEVICE void multiply_tiles(const QuantGemmWgmma::Params& params, Scheduler order) {
  const QuantWgmmaBlock<config, Scheduler> block{params, order};
  const int warp = warp_index();
  if (thread_index() == 0) {
    block.in_pipeline.init(QuantGemmWgmma::warps);
    block.weight_pipeline.init(QuantGemmWgmma::warps);
    prefetch_map(params.in);
  }
  load_codebook<config.storage, config.threads()>();
  sync_block();
  release_next_kernel();

  if (warp >= QuantGemmWgmma::warps) {
    give_up_registers();
    // No kernel writes the weights, so they are requested before the wait.
    if (warp == QuantGemmWgmma::warps && elected()) block.produce_weights();
    wait_for_previous_kernel();
    if (warp == QuantGemmWgmma::warps + 1 && elected()) block.produce_activations();
  } else {
    take_registers();
    wait_for_previous_kernel();
    block.compute(warp);
  }
}

template <QuantGemmWgmma config>
DT_DEVICE void run(const QuantGemmWgmma::Params& params) {
  using Scheduler = TileScheduler<config.tile_tokens, QuantGemmWgmma::tile_rows>;
  multiply_tiles<config>(params, Scheduler(params.results.tokens, params.results.rows));
}

}  // namespace deltatune::kernels
