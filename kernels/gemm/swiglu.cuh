// out = silu(gate) up, from rows that hold gate beside up. A thread takes one vector.
#pragma once

#include "kernels/gemm/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <SwiGlu config>
DT_DEVICE void run(const SwiGlu::Params& params) {
  const i64 offset = (i64{block_x()} * config.threads() + thread_index()) * vector_size;
  const i64 row = offset / config.width;
  wait_for_previous_kernel();
  release_next_kernel();
  if (row >= params.rows) return;
  const Half* gate = params.gate_and_up + row * config.width + offset;
  store(params.out + offset, silu(load(gate)) * load(gate + config.width));
}

}  // namespace deltatune::kernels
