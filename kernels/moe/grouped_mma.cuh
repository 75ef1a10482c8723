// GemmMma for all experts at once. The grid has a block for as many tiles as any routing can make.
#pragma once

#include "kernels/gemm/gemm_mma.cuh"
#include "kernels/moe/grouped_scheduler.cuh"

namespace deltatune::kernels {

template <GroupedMma config>
DT_DEVICE void run(const GroupedMma::Params& params) {
  const GroupedScheduler<config.dense.shape.tile_outputs()> order(params.groups,
                                                                  params.dense.product.outputs);
  if (block_x() >= order.count()) return;
  const Tile tile = order[block_x()];
  GemmMma::Params group = params.dense;
  group.product.rows = tile.end_row;
  group.weight += tile.weights / 2;
  MmaBlock<config.dense> block(group, tile);
  block.multiply();
  block.write();
}

}  // namespace deltatune::kernels
