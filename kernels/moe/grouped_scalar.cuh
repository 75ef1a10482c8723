// A grouped GEMM without tensor cores, for row-major weights that no other takes: 16-bit ones before sm_75,
// and blocks that fill no slabs. A warp takes four weight rows by eight tokens. Grid: as many tiles of rows
// as any routing can make, blocks of weight rows.
#pragma once

#include "kernels/moe/grouped_scheduler.cuh"
#include "kernels/moe/warp_products.cuh"
#include "kernels/quant/epilogue.cuh"

namespace deltatune::kernels {

template <GroupedScalar config>
DT_DEVICE void run(const GroupedScalar::Params& params) {
  constexpr int rows = GroupedScalar::rows_per_warp;
  const auto order = row_tiles_of(params.groups);
  release_next_kernel();
  if (block_x() >= order.count()) return;
  const Tile tile = order[block_x()];
  const int first_row = (block_y() * GroupedScalar::warps + warp_index()) * rows;

  const float sum = warp_products<rows, GroupedScalar::tile_tokens, config.inputs>(
      config.inputs,
      [&](int row, int column) {
        return weights_at<config.storage, config.epilogue, config.inputs>(
            params.weight + tile.weights, params.results.rows, first_row + row, column);
      },
      [&](int token, int column) {
        return load(params.in + i64{smaller(tile.row + token, tile.end_row - 1)} * config.inputs + column);
      });
  const Float2 sums{sum, shuffle_xor(sum, 1)};
  if (lane_index() % 2 != 0) return;
  Results results = params.results;
  results.tokens = tile.end_row;
  write_result<config.epilogue>(
      results, {.token = tile.row + lane_index() / rows, .row = first_row + lane_index() % rows}, sums);
}

}  // namespace deltatune::kernels
