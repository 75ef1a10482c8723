// Warp-level tensor cores with a known register layout: sm_75 and later.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

/// ldmatrix of four 8 x 8 matrices. Lane l gives the address of row l % 8 of matrix l / 8, and gets pair l %
/// 4 of row l / 4 of each.
template <bool transposed>
DT_DEVICE void load_matrices(u32* pairs, const Half* row) {
#define DT_LDMATRIX(modifier)                                                              \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])            \
               : "r"(shared_address(row))                                                  \
               : "memory")
  if constexpr (transposed) {
    DT_LDMATRIX(".trans");
  } else {
    DT_LDMATRIX("");
  }
#undef DT_LDMATRIX
}

/// The inverse of load_matrices.
template <bool transposed>
DT_DEVICE void store_matrices(Half* row, const u32* pairs) {
#if DT_SM >= 90
#define DT_STMATRIX(modifier)                                                 \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" modifier                       \
               ".shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(shared_address(row)), \
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])     \
               : "memory")
  if constexpr (transposed) {
    DT_STMATRIX(".trans");
  } else {
    DT_STMATRIX("");
  }
#undef DT_STMATRIX
#else
  DT_UNROLL
  for (int i = 0; i < 4; ++i) {
    u32 pair = pairs[i];
    if constexpr (transposed) asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    const u32 own_row = __shfl_sync(~0U, shared_address(row), 8 * i + lane_index() / 4);
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(own_row + 4 * (lane_index() % 4)), "r"(pair) : "memory");
  }
#endif
}

#define DT_MMA_K16(type)                                           \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type       \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

/// sums[16 x 8] += a[16 x 8] b[8 x 8] in F16, the largest F16 mma that Turing has.
DT_DEVICE void mma_k8(float* sums, const u32* a, u32 b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

/// sums[16 x 8] += a[16 x 16] b[16 x 8], with F16 operands on every generation.
DT_DEVICE void mma_f16(float* sums, const u32* a, u32 b0, u32 b1) {
#if DT_SM >= 80
  DT_MMA_K16("f16");
#else
  mma_k8(sums, a, b0);
  mma_k8(sums, a + 2, b1);
#endif
}

/// The same with Half operands.
DT_DEVICE void mma(float* sums, const u32* a, u32 b0, u32 b1) {
#if DT_SM >= 80
  DT_MMA_K16("bf16");
#else
  mma_f16(sums, a, b0, b1);
#endif
}

#undef DT_MMA_K16

/// The same in int8. A lane holds four of a's columns in each of its two rows, and those four of b.
DT_DEVICE void mma_int8(int* sums, const u32* a, u32 b) {
#if DT_SM >= 80
  asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
#else
  DT_UNROLL
  for (int row = 0; row < 2; ++row) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+r"(sums[2 * row]), "+r"(sums[2 * row + 1])
        : "r"(a[row]), "r"(b));
  }
#endif
}

/// The same over 32 columns: `a + 2` and `b1` have the second 16.
DT_DEVICE void mma_int8(int* sums, const u32* a, u32 b0, u32 b1) {
#if DT_SM >= 80
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  mma_int8(sums, a, b0);
  mma_int8(sums, a + 2, b1);
#endif
}

/// sums[16 x 8] += a[16 x 32] b[32 x 8] in E4M3, with int8's layout: sm_89 and later.
DT_DEVICE void mma_e4m3(float* sums, const u32* a, u32 b0, u32 b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32"
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

}  // namespace deltatune::kernels
