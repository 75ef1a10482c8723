// QuantGemm for all experts at once.
// Grid: as many tiles of rows as any routing can make, tiles of bands.
#pragma once

#include "kernels/moe/grouped_scheduler.cuh"
#include "kernels/quant/gemm.cuh"

namespace deltatune::kernels {

template <GroupedQuant config>
DT_DEVICE void run(const GroupedQuant::Params& params) {
  const auto order = row_tiles_of(params.groups);
  if (block_x() >= order.count()) return;
  const Tile tile = order[block_x()];
  QuantGemm::Params group = params.dense;
  group.results.tokens = tile.end_row;
  group.weight += tile.weights;
  multiply_tile<config.dense>(group, tile.row);
}

}  // namespace deltatune::kernels
