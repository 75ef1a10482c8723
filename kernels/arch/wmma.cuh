// Warp-level tensor cores on 16 x 16 tiles in shared memory, with opaque registers: sm_70 and later.
// A tile starts on a 32-byte boundary and its stride is a multiple of 16 bytes.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

struct WmmaSums {
  float values[8];
};

#define DT_EIGHT(kind, v) \
  kind(v[0]), kind(v[1]), kind(v[2]), kind(v[3]), kind(v[4]), kind(v[5]), kind(v[6]), kind(v[7])

DT_DEVICE WmmaSums wmma_load(const float* tile, int stride) {
  WmmaSums sums;
  asm volatile("wmma.load.c.sync.aligned.row.m16n16k16.shared.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], %9;"
               : DT_EIGHT("=f", sums.values)
               : "r"(shared_address(tile)), "r"(stride)
               : "memory");
  return sums;
}

DT_DEVICE void wmma_store(float* tile, int stride, const WmmaSums& sums) {
  asm volatile(
      "wmma.store.d.sync.aligned.row.m16n16k16.shared.f32 [%8], {%0,%1,%2,%3,%4,%5,%6,%7}, %9;" ::DT_EIGHT(
          "f", sums.values),
      "r"(shared_address(tile)), "r"(stride)
      : "memory");
}

#if DT_SM >= 80
#define DT_WMMA_TYPE "bf16"
#define DT_WMMA_TYPES "f32.bf16.bf16.f32"
#define DT_WMMA_FRAGMENT(name) "{" name "0," name "1," name "2," name "3}"
#define DT_WMMA_REGISTERS ".reg .b32 a<4>, b<4>;"
#else
#define DT_WMMA_TYPE "f16"
#define DT_WMMA_TYPES "f32.f32"
#define DT_WMMA_FRAGMENT(name) \
  "{" name "0," name "1," name "2," name "3," name "4," name "5," name "6," name "7}"
#define DT_WMMA_REGISTERS ".reg .f16x2 a<8>, b<8>;"
#endif

// clang-format off
#define DT_WMMA(b_order)                                                                                       \
  asm volatile("{" DT_WMMA_REGISTERS                                                                           \
    "wmma.load.a.sync.aligned.row.m16n16k16.shared." DT_WMMA_TYPE " " DT_WMMA_FRAGMENT("a") ", [%8], %9;"      \
    "wmma.load.b.sync.aligned." b_order ".m16n16k16.shared." DT_WMMA_TYPE " " DT_WMMA_FRAGMENT("b") ", [%10], %11;" \
    "wmma.mma.sync.aligned.row." b_order ".m16n16k16." DT_WMMA_TYPES " {%0,%1,%2,%3,%4,%5,%6,%7}, "            \
    DT_WMMA_FRAGMENT("a") ", " DT_WMMA_FRAGMENT("b") ", {%0,%1,%2,%3,%4,%5,%6,%7}; }"                          \
    : DT_EIGHT("+f", sums.values)                                                                              \
    : "r"(shared_address(a)), "r"(a_stride), "r"(shared_address(b)), "r"(b_stride)                             \
    : "memory")
// clang-format on

/// sums += a b, where b lies in memory as [k][n] or as [n][k].
template <bool b_is_k_by_n>
DT_DEVICE void wmma_multiply(WmmaSums& sums, const Half* a, int a_stride, const Half* b, int b_stride) {
  if constexpr (b_is_k_by_n) {
    DT_WMMA("row");
  } else {
    DT_WMMA("col");
  }
}

}  // namespace deltatune::kernels
