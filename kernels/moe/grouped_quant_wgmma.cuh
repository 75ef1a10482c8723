// QuantGemmWgmma for all experts at once.
#pragma once

#include "kernels/moe/grouped_scheduler.cuh"
#include "kernels/quant/gemm_wgmma.cuh"

namespace deltatune::kernels {

template <GroupedQuantWgmma config>
DT_DEVICE void run(const GroupedQuantWgmma::Params& params) {
  using Scheduler = GroupedScheduler<QuantGemmWgmma::tile_rows>;
  multiply_tiles<config.dense>(params.dense, Scheduler(params.groups, params.dense.results.rows));
}

}  // namespace deltatune::kernels
