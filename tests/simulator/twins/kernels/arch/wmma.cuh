// The layout of WMMA's registers is not documented, so any will do: here a lane holds half a column,
// which is what no kernel would guess.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

struct WmmaAccumulator {
  float values[8];
};

inline int wmma_row(int element) { return lane_index() % 2 * 8 + element; }
inline int wmma_column() { return lane_index() / 2; }

template <class T>
void require_wmma_tile(const T* tile, int stride) {
  require_alignment(tile, 32);
  if (stride * sizeof(T) % 16 != 0) machine->fault("a WMMA stride must be a multiple of 16 bytes");
}

inline WmmaAccumulator wmma_load(const float* tile, int stride) {
  require_wmma_tile(tile, stride);
  WmmaAccumulator sums{};
  for (int i = 0; i < 8; ++i) sums.values[i] = tile[wmma_row(i) * stride + wmma_column()];
  return sums;
}

inline void wmma_store(float* tile, int stride, const WmmaAccumulator& sums) {
  require_wmma_tile(tile, stride);
  for (int i = 0; i < 8; ++i) tile[wmma_row(i) * stride + wmma_column()] = sums.values[i];
}

/// The rows of A, or the column of B, that the lane's accumulator needs.
template <bool first, bool by_rows>
struct WmmaFragment {
  Half lines[first ? 8 : 1][16] = {};

  WmmaFragment(const Half* tile, int stride) {
    require_wmma_tile(tile, stride);
    for (int i = 0; i < (first ? 8 : 1); ++i) {
      const int line = first ? wmma_row(i) : wmma_column();
      for (int k = 0; k < 16; ++k)
        lines[i][k] = tile[first == by_rows ? line * stride + k : k * stride + line];
    }
  }
};

template <bool a_by_rows, bool b_by_rows>
void add_product(WmmaAccumulator& sums, const WmmaFragment<true, a_by_rows>& a,
                 const WmmaFragment<false, b_by_rows>& b) {
  const float* values = machine->half_values;
  for (int k = 0; k < 16; ++k) {
    for (int i = 0; i < 8; ++i) sums.values[i] += values[a.lines[i][k].bits] * values[b.lines[0][k].bits];
  }
}

}  // namespace deltatune::kernels
