// GemmWgmma for all experts at once. One tensor map covers the weights in every slot.
#pragma once

#include "kernels/gemm/gemm_wgmma.cuh"
#include "kernels/moe/grouped_scheduler.cuh"

namespace deltatune::kernels {

template <GroupedWgmma config>
DT_DEVICE void run(const GroupedWgmma::Params& params) {
  using Scheduler = GroupedScheduler<config.dense.shape.tile_outputs()>;
  multiply_tiles<config.dense>(params.dense, Scheduler(params.groups, params.dense.product.outputs));
}

}  // namespace deltatune::kernels
