// A projection on wgmma with its epilogue fused. Blocks stay resident and take output tiles in turn. One
// thread feeds a ring by TMA and runs ahead into the next tile. The other warpgroups share each tile or take
// turns, and hand their results back to the copy engine.
#pragma once

#include "kernels/projection/launch.hpp"
#include "kernels/tiles/ring.cuh"
#include "kernels/tiles/tile_order.cuh"
#include "kernels/tiles/warpgroup_cores.cuh"

namespace deltatune::kernels {

template <TileProduct config>
struct ProductBlock {
  static constexpr auto shared = config.shared();
  static constexpr int depth = TileProduct::depth;
  static constexpr int half_columns = config.tile_columns / 2;
  static constexpr bool gated = config.epilogue == Epilogue::swiglu;
  using Cores = WarpgroupCores;

  const TileProduct::Params& params;
  Ring<config.stages> ring{shared.ring};
  TileOrder<config.tile_rows, config.tile_outputs()> order{params.rows, params.outputs};
  int steps = ceil_div(params.inputs, depth);
  Barrier* turns = shared_at<Barrier>(shared.turns);

  static DT_DEVICE SharedTile in(u32 step) {
    return tile_at(shared.in + step % config.stages * config.tile_rows * depth * 2, config.tile_rows);
  }
  static DT_DEVICE SharedTile weight(u32 step) {
    return tile_at(shared.weight + step % config.stages * config.tile_columns * depth * 2,
                   config.tile_columns);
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

  DT_DEVICE void feed() const {
    for_each_tile(0, 1, [&](Tile at, u32 step) {
      for (int input = 0; input < params.inputs; input += depth, ++step) {
        Barrier& landed = ring.claim(step, (config.tile_rows + config.tile_columns) * depth * 2);
        tma_load(in(step).data, params.in, at.row, input, landed);
        DT_UNROLL
        for (int half = 0; half < 2; ++half) {
          const int weight_row = at.output + half * (gated ? params.outputs : half_columns);
          tma_load(weight(step).from(half * half_columns, 0).data, params.weight, weight_row, input, landed);
        }
      }
    });
  }

  DT_DEVICE void compute(int warp) const {
    constexpr int bands = config.bands();
    const int team = warp / config.warps_per_tile();
    const int member = warp % config.warps_per_tile();
    int turn = team - 1;
    u32 boxes = 0;
    Sums<config.tile_columns> sums[bands];
    for_each_tile(team, config.teams(), [&](Tile at, u32 step) {
      if constexpr (config.take_turns != 0) turns[team].wait(turn++);
      for (int input = 0; input < params.inputs; input += depth, ++step) {
        ring.wait(step);
        DT_UNROLL
        for (int band = 0; band < bands; ++band) {
          Cores::multiply_shared<Order::n_by_k, depth>(input == 0 ? Into::fresh : Into::add, sums[band],
                                                       in(step).from((band + member / 4) * 64, 0),
                                                       weight(step));
        }
        Cores::wait<bands>();
        if (input > 0) ring.release(step - 1);
      }
      if (config.take_turns != 0 && lane_index() == 0) turns[1 - team].arrive();
      Cores::wait<0>(sums[0], sums[bands - 1]);
      ring.release(step - 1);
      DT_UNROLL
      for (int band = 0; band < bands; ++band)
        write(sums[band], warp, at.row + band * 64 + member * warp_rows, at.output, boxes);
    });
    if (lane_index() == 0) wait_for_stores<0>();
  }

  /// A warp's rows leave in boxes of 64 columns, through two buffers of its own. Where that does not divide
  /// the tile, the last box overlaps the one before.
  DT_DEVICE void write(const Sums<config.tile_columns>& sums, int warp, int row, int output,
                       u32& boxes) const {
    constexpr bool adds = config.epilogue == Epilogue::add_to_residual;
    static_assert(config.tile_outputs() >= panel_columns &&
                  (!adds || config.tile_outputs() % panel_columns == 0));
    DT_UNROLL
    for (int panel = 0; panel < config.tile_outputs(); panel += panel_columns) {
      const int column = smaller(panel, config.tile_outputs() - panel_columns);
      const auto results = operand_of<panel_columns>([&](int i) {
        const Float2 first = sums.pair(column / 4 + i);
        if constexpr (gated)
          return Float2{silu(first.x), silu(first.y)} * sums.pair((half_columns + column) / 4 + i);
        return first;
      });
      const SharedTile box = tile_at(shared.out, warp_rows).from((2 * warp + boxes++ % 2) * warp_rows, 0);
      if (lane_index() == 0) wait_for_stores<1>();
      sync_warp();
      store_operand(box, results);
      publish_shared_writes();
      sync_warp();
      if (lane_index() == 0) tma_store<adds>(params.out, row, output + column, box.data);
    }
  }
};

template <TileProduct config>
DT_DEVICE void run(const TileProduct::Params& params) {
  constexpr bool short_of_registers = config.threads() > 2 * warpgroup_size;
  const ProductBlock<config> block{params};
  const int warp = warp_index();
  const bool feeds = thread_index() == config.warps() * warp_size;
  if (feeds) {
    block.turns[0].init(config.warps_per_tile());
    block.turns[1].init(config.warps_per_tile());
    block.ring.init(config.warps_per_tile());
    prefetch_map(params.in);
    prefetch_map(params.weight);
    prefetch_map(params.out);
  }
  sync_block();
  wait_for_previous_kernel();
  release_next_kernel();

  if (warp >= config.warps()) {
    if constexpr (short_of_registers) give_up_registers();
    if (feeds) block.feed();
  } else {
    if constexpr (short_of_registers) take_registers();
    block.compute(warp);
  }
}

}  // namespace deltatune::kernels
