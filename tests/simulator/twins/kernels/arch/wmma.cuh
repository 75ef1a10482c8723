// The layout of WMMA's registers is not documented, so any will do: here a lane holds half a row.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

struct WmmaSums {
  float values[8];
};

/// Where this lane's half row starts.
template <class T>
T* wmma_share(T* tile, int stride) {
  require_alignment(tile, 32);
  if (stride * sizeof(T) % 16 != 0) machine->fault("a WMMA stride must be a multiple of 16 bytes");
  return tile + lane_index() / 2 * stride + lane_index() % 2 * 8;
}

inline WmmaSums wmma_load(const float* tile, int stride) {
  sync_warp();
  WmmaSums sums{};
  __builtin_memcpy(sums.values, wmma_share(tile, stride), sizeof sums);
  return sums;
}

inline void wmma_store(float* tile, int stride, const WmmaSums& sums) {
  sync_warp();
  __builtin_memcpy(wmma_share(tile, stride), sums.values, sizeof sums);
}

template <bool b_is_k_by_n>
void wmma_multiply(WmmaSums& sums, const Half* a, int a_stride, const Half* b, int b_stride) {
  const int first = lane_index() % 2 * 8;
  const Half* row = wmma_share(a, a_stride) - first;
  wmma_share(b, b_stride);
  const float* values = machine->half_values;
  for (int k = 0; k < 16; ++k) {
    for (int n = 0; n < 8; ++n) {
      const Half right = b_is_k_by_n ? b[k * b_stride + first + n] : b[(first + n) * b_stride + k];
      sums.values[n] += values[row[k].bits] * values[right.bits];
    }
  }
}

}  // namespace deltatune::kernels
