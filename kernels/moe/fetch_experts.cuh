// Copies the missing experts from pinned host memory into their slots. The whole grid reads one expert at a
// time, with enough loads in flight to cover the latency of the bus.
#pragma once

#include "kernels/arch/memory.cuh"
#include "kernels/moe/launch.hpp"

namespace deltatune::kernels {

template <FetchExperts config>
DT_DEVICE void run(const FetchExperts::Params& params) {
  constexpr i64 unit = sizeof(Packed);
  const i64 start = (block_x() * config.threads() + thread_index()) * unit;
  const i64 stride = unit * blocks_in_x() * config.threads();
  wait_for_previous_kernel();
  release_next_kernel();

  const int count = *params.misses.count;
  for (int miss = 0; miss < count; ++miss) {
    const int expert = params.misses.experts[miss];
    const u8* from = params.on_host + expert * params.expert_bytes;
    u8* to = params.cache + params.slots.offset_of(expert);
    for (i64 first = start; first < params.expert_bytes; first += config.loads_in_flight * stride) {
      Packed words[config.loads_in_flight];
      DT_UNROLL
      for (int i = 0; i < config.loads_in_flight; ++i) {
        if (const i64 at = first + i * stride; at < params.expert_bytes)
          stream_words<4>(words[i].pairs, from + at);
      }
      DT_UNROLL
      for (int i = 0; i < config.loads_in_flight; ++i) {
        if (const i64 at = first + i * stride; at < params.expert_bytes)
          store(reinterpret_cast<Half*>(to + at), words[i]);
      }
    }
  }
}

}  // namespace deltatune::kernels
