// Splits the router's f32 weights into BF16 terms, largest first, for tensor cores. Three terms hold all 24
// bits. A thread takes one vector.
#pragma once

#include "kernels/moe/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

template <SplitRouter config>
DT_DEVICE void run(const SplitRouter::Params& params) {
  const i64 first = (i64{block_x()} * config.threads() + thread_index()) * vector_size;
  wait_for_previous_kernel();
  release_next_kernel();
  if (first >= params.count) return;

  Vector rest = load(params.weight + first);
  DT_UNROLL
  for (int term = 0; term < config.terms; ++term) {
    const Packed rounded = narrow(rest);
    store(params.terms + i64{term} * params.count + first, rounded);
    rest = rest + widen(rounded) * -1.0F;
  }
}

}  // namespace deltatune::kernels
