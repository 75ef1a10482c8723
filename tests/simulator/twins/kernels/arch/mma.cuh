#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

template <bool transposed>
void load_matrices(u32* pairs, const Half* row) {
  require_alignment(row, 16);
  machine->load_matrices(pairs, row, transposed);
}

template <bool transposed>
void store_matrices(Half* row, const u32* pairs) {
  require_alignment(row, 16);
  machine->store_matrices(row, pairs, transposed);
}

inline void mma_k8(float* sums, const u32* a, u32 b) {
  const u32 padded[4] = {a[0], a[1], 0, 0};
  machine->mma(sums, padded, b, 0, true);
}

inline void mma_f16(float* sums, const u32* a, u32 b0, u32 b1) { machine->mma(sums, a, b0, b1, true); }
inline void mma(float* sums, const u32* a, u32 b0, u32 b1) { machine->mma(sums, a, b0, b1, false); }
inline void mma_int8(int* sums, const u32* a, u32 b) { machine->mma_int8(sums, a, b); }

inline void mma_int8(int* sums, const u32* a, u32 b0, u32 b1) {
  machine->mma_int8(sums, a, b0);
  machine->mma_int8(sums, a + 2, b1);
}

inline void mma_e4m3(float* sums, const u32* a, u32 b0, u32 b1) { machine->mma_e4m3(sums, a, b0, b1); }

}  // namespace deltatune::kernels
