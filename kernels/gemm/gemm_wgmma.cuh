// A persistent, warp-specialised GEMM on wgmma, with its epilogue fused, and its norm if so configured. One
// producer thread fills the pipeline by TMA and runs ahead into the next tile. The consumer warpgroups share
// each tile or alternate tiles (ping-pong), and store their results by TMA. Where tiles are too few to fill
// the GPU, the blocks of a cluster, along the grid's y, compute one tile by split-K.
#pragma once

#include "kernels/arch/cluster.cuh"
#include "kernels/deltanet/convolve_tile.cuh"
#include "kernels/gemm/row_norm.cuh"
#include "kernels/tiles/box_writer.cuh"
#include "kernels/tiles/pipeline.cuh"
#include "kernels/tiles/warpgroup_mma.cuh"

namespace deltatune::kernels {

template <GemmWgmma config, class Scheduler>
struct WgmmaBlock {
  static constexpr GemmShape shape = config.shape;
  static constexpr auto shared = config.shared();
  static constexpr int depth = GemmShape::depth;
  static constexpr int bands = config.bands();
  static constexpr int half_columns = shape.tile_columns / 2;
  static constexpr bool gated = shape.epilogue == Epilogue::swiglu;
  static constexpr bool adds = shape.epilogue == Epilogue::add_to_residual;
  using Cores = WarpgroupMma;
  using TileAccumulators = Accumulator<shape.tile_columns>[bands];

  const GemmWgmma::Params& params;
  Scheduler order;
  const GemmParams& product = params.product;
  Pipeline<shape.stages> pipeline{shared.pipeline};
  int first_step = ceil_div(product.inputs, depth) * block_y() / config.splits;
  int steps = ceil_div(product.inputs, depth) * (block_y() + 1) / config.splits - first_step;
  Barrier* turns = shared_at<Barrier>(shared.turns);
  NormWeights norm_weights{shared_at<Half>(shared.norm_weights)};

  static DT_DEVICE SharedTile in(u32 step) { return tile_at(shape.in_at(shared.in, step), shape.tile_rows); }
  static DT_DEVICE SharedTile weight(u32 step) {
    return tile_at(shape.weight_at(shared.weight, step), shape.tile_columns);
  }

  /// Calls `visit(tile, its first step)` for every `teams`th of this block's tiles, from number `team` on.
  template <class Visit>
  DT_DEVICE void for_each_tile(int team, int teams, Visit visit) const {
    for (int number = team;; number += teams) {
      const int index = number * blocks_in_x() + block_x();
      if (index >= order.count()) return;
      visit(order[index], number * steps);
    }
  }

  DT_DEVICE void request_weights(Tile at, int input, u32 step) const {
    Barrier& landed = pipeline.claim(step, (shape.tile_rows + shape.tile_columns) * depth * 2);
    DT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int weight_row =
          static_cast<int>(at.weights) + at.output + half * (gated ? product.outputs : half_columns);
      tma_load(weight(step).from(half * half_columns, 0).data, params.weight, weight_row, input, landed);
    }
  }

  /// The first weights are requested before `wait_for_previous_kernel`, unless a kernel writes them.
  DT_DEVICE void produce() const {
    const int early = params.weight_is_scratch ? 0 : smaller(shape.stages, steps);
    for (int step = 0; step < early; ++step)
      request_weights(order[block_x()], (first_step + step) * depth, step);
    wait_for_previous_kernel();
    for_each_tile(0, 1, [&](Tile at, int step) {
      // Unrolled, this outgrows the producer's few registers.
      DT_LOOP
      for (int input = first_step * depth; input < (first_step + steps) * depth; input += depth, ++step) {
        if (step >= early) request_weights(at, input, step);
        tma_load(in(step).data, params.in, at.row, input, pipeline.landed(step));
      }
    });
  }

  DT_DEVICE void compute(int warp) const {
    const int team = warp / config.warps_per_tile();
    const int member = warp % config.warps_per_tile();
    if constexpr (shape.norms()) {
      norm_weights.fill<shape.normed_inputs, config.warps() * warp_size>(product.norm, product.inputs);
      sync_team(config.teams(), config.warps() * warp_size);
    }
    wait_for_previous_kernel();

    int turn = team - 1;
    BoxWriter<adds> boxes(shared.out, warp, params.out);
    TileAccumulators sums;
    for_each_tile(team, config.teams(), [&](Tile at, u32 step) {
      RowNorm norm;
      if constexpr (config.take_turns != 0) turns[team].wait(turn++);
      if constexpr (shape.norms()) {
        norm_and_multiply(sums[0], norm, member, step);
      } else {
        multiply(sums, member, step);
      }
      if (config.take_turns != 0 && lane_index() == 0) turns[1 - team].arrive();
      Cores::wait<0>(sums[0], sums[bands - 1]);
      pipeline.release(step + steps - 1);
      if constexpr (config.splits > 1) {
        if (!reduce_split_k(sums[0], warp)) return;
      }
      DT_UNROLL
      for (int band = 0; band < bands; ++band) {
        if constexpr (shape.norms()) norm.scale(sums[band], product.inputs, product.norm.epsilon);
        // TMA clips a box at the end of the matrix, but not at the end of a group.
        if (Scheduler::is_grouped && at.row + row_of(band, member) >= at.end_row) continue;
        if constexpr (!shape.convolves()) write(sums[band], boxes, at.row + row_of(band, member), at.output);
      }
      if constexpr (shape.convolves()) convolve(sums, team, member, at);
    });
    boxes.finish();
  }

  static DT_DEVICE int row_of(int band, int member) { return band * 64 + member * warp_rows; }

  DT_DEVICE void multiply(TileAccumulators& sums, int member, u32 first) const {
    for (u32 step = first; step < first + steps; ++step) {
      pipeline.wait(step);
      DT_UNROLL
      for (int band = 0; band < bands; ++band) {
        Cores::multiply_shared<OperandLayout::n_by_k, depth>(
            step == first ? Into::fresh : Into::add, sums[band], in(step).from((band + member / 4) * 64, 0),
            weight(step));
      }
      Cores::wait<bands>();
      if (step > first) pipeline.release(step - 1);
    }
  }

  /// In half stages, so that the norm is applied to one fragment while the previous one is multiplied.
  DT_DEVICE void norm_and_multiply(Accumulator<shape.tile_columns>& sums, RowNorm& norm, int member,
                                   u32 first) const {
    static_assert(bands == 1, "a warpgroup with two would leave the tensor cores waiting");
    for (int index = 0; index < steps; ++index) {
      const u32 step = first + index;
      pipeline.wait(step);
      DT_UNROLL
      for (int column = 0; column < depth; column += depth / 2) {
        const int input = index * depth + column;
        auto x = norm.weigh(load_fragment<depth / 2>(in(step).from(row_of(0, member), column)), norm_weights,
                            input);
        Cores::multiply<OperandLayout::n_by_k>(input == 0 ? Into::fresh : Into::add, sums, x,
                                               weight(step).from(0, column));
        Cores::wait<1>();
        if (column == 0 && index > 0) pipeline.release(step - 1);
      }
    }
  }

  /// Split-K reduce: each warp's accumulator is summed in one block of the cluster. True if that is this
  /// block.
  DT_DEVICE bool reduce_split_k(Accumulator<shape.tile_columns>& sums, int warp) const {
    constexpr int count = shape.tile_columns / 2;
    const int owner = warp % config.splits;
    const auto place = [&](int other, int i) {
      const int slot = warp / config.splits * (config.splits - 1) + other;
      return shared_at<float>(shared.partial_sums) + (slot * count + i) * warp_size + lane_index() * 4;
    };
    DT_UNROLL
    for (int i = 0; i < count && block_y() != owner; i += 4) {
      const float* own = sums.values + i;
      store_in_block(owner, place(block_y() - (block_y() > owner ? 1 : 0), i),
                     {{own[0], own[1], own[2], own[3]}});
    }
    sync_cluster();
    if (block_y() != owner) return false;
    DT_LOOP
    for (int other = 0; other < config.splits - 1; ++other) {
      DT_UNROLL
      for (int i = 0; i < count; ++i) sums.values[i] += load_four(place(other, i / 4 * 4)).values[i % 4];
    }
    return true;
  }

  /// Where boxes do not divide the tile, the last one overlaps the one before.
  static DT_DEVICE void write(const Accumulator<shape.tile_columns>& sums, BoxWriter<adds>& boxes, int row,
                              int output) {
    static_assert(shape.tile_outputs() >= panel_columns &&
                  (!adds || shape.tile_outputs() % panel_columns == 0));
    DT_UNROLL
    for (int panel = 0; panel < shape.tile_outputs(); panel += panel_columns) {
      const int column = smaller(panel, shape.tile_outputs() - panel_columns);
      const auto results = fragment_of<panel_columns>([&](int i) {
        const Float2 first = sums.pair(column / 4 + i);
        if constexpr (gated) return silu(first) * sums.pair((half_columns + column) / 4 + i);
        return first;
      });
      boxes.write(row, output + column, [&](SharedTile box) { store_fragment(box, results); });
    }
  }

  DT_DEVICE void convolve(TileAccumulators& sums, int team, int member, Tile at) const {
    constexpr int threads = config.warps_per_tile() * warp_size;
    const SharedTile tile =
        tile_at(shared.out + team * shape.tile_rows * shape.tile_columns * 2, shape.tile_rows);
    sync_team(team, threads);
    DT_UNROLL
    for (int band = 0; band < bands; ++band)
      store_fragment(tile.from(row_of(band, member), 0), rounded(sums[band]));
    const TileConvolution<shape.heads, threads> convolution(product.mixer, at, thread_index() % threads);
    sync_team(team, threads);
    convolution.finish(tile);
    // The compiler cannot tell that the next tile ignores the accumulators, and would keep them live.
    DT_UNROLL
    for (auto& band : sums) band = {};
  }
};

template <GemmWgmma config, class Scheduler>
DT_DEVICE void multiply_tiles(const GemmWgmma::Params& params, Scheduler order) {
  constexpr bool short_of_registers = config.threads() > 2 * warpgroup_size;
  const WgmmaBlock<config, Scheduler> block{params, order};
  const int warp = warp_index();
  if (thread_index() == config.warps() * warp_size) {
    prefetch_map(params.weight);
    prefetch_map(params.in);
    prefetch_map(params.out);
    block.turns[0].init(config.warps_per_tile());
    block.turns[1].init(config.warps_per_tile());
    block.pipeline.init(config.warps_per_tile());
  }
  // Another block's shared memory may be written only once that block has started.
  if constexpr (config.splits > 1) sync_cluster();
  sync_block();
  release_next_kernel();

  if (warp >= config.warps()) {
    if constexpr (short_of_registers) give_up_registers();
    warp == config.warps() && elected() ? block.produce() : wait_for_previous_kernel();
  } else {
    if constexpr (short_of_registers) take_registers();
    block.compute(warp);
  }
}

template <GemmWgmma config>
DT_DEVICE void run(const GemmWgmma::Params& params) {
  using Scheduler = TileScheduler<config.shape.tile_rows, config.shape.tile_outputs()>;
  multiply_tiles<config>(params, Scheduler(params.product.rows, params.product.outputs));
}

}  // namespace deltatune::kernels
